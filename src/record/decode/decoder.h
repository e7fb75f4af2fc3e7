#pragma once

#include <set>

#include "record/decode/allocations.h"
#include "record/decode/compiled_kernels.h"
#include "record/decode/graph_nodes.h"
#include "record/decode/known_operations.h"
#include "record/decode/late_calls.h"
#include "record/decode/range_matcher.h"
#include "record/decode/symbolizer.h"
#include "record/outside/find_python.h"
#include "wire/ring_reader.h"

namespace gputap {

struct ProbeOutput {
  wire::ProbeRecord record;
  uint32_t thread;  // or kNone
  std::string text;
};

// Turns the records of one recording into rows of the capture. It trusts none of them.
class Decoder {
 public:
  struct Counts {
    uint64_t gpu_work = 0;
    uint64_t calls = 0;
    uint64_t launches = 0;
    uint64_t ranges = 0;
    uint64_t rejected = 0;
    uint32_t last_correlation = 0;
  };

  // CUPTI counts from 1 again after a full release, so `first_correlation` is added to its ids.
  Decoder(JobNames& names, uint32_t sources, uint32_t first_correlation);

  // `now` is the recorder's time, against which the records' are checked.
  void Drain(wire::RingReader& ring, Nanos now);

  // No more records will come.
  void Close() { allocations_.Settle(kForever); }

  const Counts& counts() const { return counts_; }
  const RangeMatcher& ranges() const { return ranges_; }
  KnownOperations& operations() { return operations_; }
  const std::optional<PythonInterpreter>& interpreter() const { return interpreter_; }
  // Those that have made a CUDA call, by the job's own numbers.
  const std::set<uint32_t>& calling_threads() const { return calling_threads_; }
  StackId StackOf(wire::Key key) { return Lookup(key, wire::RecordType::kStack).id; }
  std::vector<ProbeOutput> TakeProbeOutputs() { return std::exchange(probe_outputs_, {}); }

  // Drops the definitions from before the last call, which the agent must have stopped using by
  // now, and marks the names that the rest need. See wire::Control::names_epoch.
  void ExpireDefinitions(UsedRows& used);

 private:
  static constexpr uint32_t kMostDevices = 256;
  static constexpr size_t kMostFacts = 1 << 16;

  // What a key stands for. A name's other forms are worked out when first needed.
  struct Definition {
    uint32_t id = 0;
    StringId derived = 0;  // a name demangled or without suffixes; a native stack's library call
    wire::RecordType type = wire::RecordType::kNotice;
    CallKind call_kind = CallKind::kOther;
    bool is_recent = true;  // defined since the last expiry
  };

  bool Take(const wire::RawRecord& raw);
  bool Take(const wire::StringRecord& record, std::string_view text);
  bool Take(const wire::FrameRecord& record, std::string_view);
  bool Take(const wire::StackRecord& record, std::string_view tail);
  bool Take(const wire::ConfigRecord& record, std::string_view);
  bool Take(const wire::KernelRecord& record, std::string_view);
  bool Take(const wire::CopyRecord& record, std::string_view);
  bool Take(const wire::CallRecord& record, std::string_view);
  bool Take(const wire::OperationRecord& record, std::string_view);
  bool Take(const wire::LateCallRecord& record, std::string_view);
  bool Take(const wire::OperatorSiteRecord& record, std::string_view);
  bool Take(const wire::RangeBeginRecord& record, std::string_view);
  bool Take(const wire::RangeEndRecord& record, std::string_view);
  bool Take(const wire::MemoryRecord& record, std::string_view);
  bool Take(const wire::WaitRecord& record, std::string_view);
  bool Take(const wire::GraphNodeRecord& record, std::string_view);
  bool Take(const wire::DeviceRecord& record, std::string_view);
  bool Take(const wire::PropertyRecord& record, std::string_view);
  bool Take(const wire::NoticeRecord& record, std::string_view);
  bool Take(const wire::TorchThreadRecord& record, std::string_view);
  bool Take(const wire::InterpreterRecord& record, std::string_view layout);
  // In decoder_profiles.cc.
  bool Take(const wire::ProfileRecord& record, std::string_view);
  bool Take(const wire::MetricRecord& record, std::string_view);
  bool Take(const wire::InstructionRecord& record, std::string_view);
  bool Take(const wire::ProbeRecord& record, std::string_view text);
  template <class Row>
  bool TakeWork(const wire::GpuWork& work, StringId name, Row row, std::vector<Row>& rows);

  KnownOperations::Reading ReadingOf(const wire::Operation& operation);
  void FindOperation(const wire::CallRecord& record, Call& call);

  bool Define(wire::Key key, Definition definition);
  // Has the id 0 where the key is unknown, or stands for something else.
  Definition& Lookup(wire::Key key, wire::RecordType type);
  StringId TextOf(wire::Key key) { return Lookup(key, wire::RecordType::kString).id; }
  StringId DemangledOf(wire::Key key);
  uint32_t DeviceOf(uint32_t ordinal);
  uint32_t CorrelationOf(uint32_t id);
  uint32_t Thread() { return names_.ThreadOf(tid_); }
  bool IsSane(Nanos time) const;

  JobNames& names_;
  Capture& capture_;
  const uint32_t sources_;
  const uint32_t first_correlation_;
  Symbolizer symbolizer_;
  RangeMatcher ranges_;
  LateCalls late_calls_;
  KnownOperations operations_;
  GraphNodes graph_nodes_;
  Allocations allocations_{names_};
  CompiledKernels compiled_kernels_{names_};
  std::unordered_map<uint32_t, wire::OperationRecord> announced_;  // by thread, for its next call
  Counts counts_;
  Nanos now_ = 0;
  uint32_t tid_ = 0;
  Definition unknown_;
  std::unordered_map<wire::Key, Definition> definitions_;
  std::map<uint32_t, Device> devices_;

  std::unordered_map<uint64_t, uint32_t> torch_threads_;
  std::unordered_map<uint32_t, uint32_t> last_profiles_;  // by thread
  std::map<std::pair<StringId, uint64_t>, uint32_t> sampled_functions_;
  std::set<uint32_t> calling_threads_;
  std::vector<ProbeOutput> probe_outputs_;
  std::optional<PythonInterpreter> interpreter_;
};

}  // namespace gputap
