#include "capture/slice.h"

#include <algorithm>

#include "capture/used_rows.h"

namespace gputap {
namespace {

using Flags = std::vector<bool>;

template <class Row>
Nanos EndOf(const Row& row) {
  if constexpr (requires { row.end; }) return row.end;
  return row.start;
}

Flags Chosen(size_t count, const std::vector<uint32_t>& indices) {
  Flags flags(count, indices.empty());
  for (const uint32_t index : indices) flags[index] = true;
  return flags;
}

class Slicer {
 public:
  Slicer(const Capture& from, const Selection& selection)
      : from_(from),
        selection_(selection),
        processes_(Chosen(from.processes.size(), selection.processes)),
        devices_(Chosen(from.devices.size(), selection.devices)),
        launches_(from.calls.size()) {
    Flags has_device(processes_.size(), selection.devices.empty());
    for (size_t i = 0; i < devices_.size(); ++i) {
      devices_[i] = devices_[i] && processes_[from.devices[i].process];
      if (devices_[i]) has_device[from.devices[i].process] = true;
    }
    for (size_t i = 0; i < processes_.size(); ++i) processes_[i] = processes_[i] && has_device[i];
  }

  Capture Run() {
    // GPU work comes before calls and ranges in this order, so launches are known in time.
    Events::ForEachTable([&](auto table) {
      for (const auto& row : from_.*table) {
        if (Keep(row)) (to_.*table).push_back(row);
      }
    });
    for (Recording& recording : to_.recordings) {
      recording.start = std::max(recording.start, selection_.from);
      recording.end = std::max(recording.start, std::min(recording.end, selection_.to));
    }
    UsedRows used = FindUsedRows();
    Capture part = used.Copy();
    used.Renumber(to_);
    static_cast<Events&>(part) = std::move(to_);
    Finish(part);
    return part;
  }

 private:
  template <class Row>
  bool InWindow(const Row& row) const {
    return row.start < selection_.to &&
           (row.start >= selection_.from || EndOf(row) > selection_.from);
  }
  bool HasProcess(uint32_t process) const { return process == kNone || processes_[process]; }
  bool HasDevice(uint32_t device) const { return device == kNone || devices_[device]; }
  bool HasThread(uint32_t thread) const { return processes_[from_.threads[thread].process]; }

  template <class Row>
  bool Keep(const Row& row) {
    if constexpr (requires { row.call; }) {
      if (!devices_[from_.streams[row.stream].device]) return false;
      const std::optional<TimeSpan>& on_gpu = selection_.on_gpu;
      const bool runs_then = on_gpu ? row.start < on_gpu->end &&
                                          (row.start >= on_gpu->start || EndOf(row) > on_gpu->start)
                                    : InWindow(row);
      if (row.call == kNone) return runs_then;
      const Nanos launched = from_.calls[row.call].start;
      const bool keep =
          runs_then || (on_gpu && launched >= selection_.from && launched < selection_.to);
      if (keep) {
        launches_[row.call] = true;
        first_launch_ = std::min(first_launch_, launched);
      }
      return keep;
    } else if constexpr (std::is_same_v<Row, Call>) {
      return HasThread(row.thread) && (launches_[&row - from_.calls.data()] || InWindow(row));
    } else if constexpr (std::is_same_v<Row, Range>) {
      return HasThread(row.thread) &&
             (InWindow(row) || (row.end > first_launch_ && row.start < selection_.from));
    } else if constexpr (std::is_same_v<Row, CounterSample>) {
      const CounterTrack& track = from_.counter_tracks[row.track];
      return HasProcess(track.process) && HasDevice(track.device) && InWindow(row);
    } else if constexpr (std::is_same_v<Row, MemoryEvent>) {
      return HasThread(row.thread) && HasDevice(row.device) && InWindow(row);
    } else if constexpr (requires { row.process; }) {
      return HasProcess(row.process) && InWindow(row);
    } else if constexpr (requires { row.thread; }) {
      return HasThread(row.thread) && InWindow(row);
    } else {
      return InWindow(row);
    }
  }

  UsedRows FindUsedRows() const {
    UsedRows used(from_);
    const auto mark = [&](TableId table, size_t count, auto is_kept) {
      for (uint32_t i = 0; i < count; ++i) {
        if (is_kept(i)) used.Mark(table, i);
      }
    };
    const auto has_profile = [&](uint32_t i) {
      return devices_[from_.profiles[i].device] && InWindow(from_.profiles[i]);
    };
    using enum TableId;
    mark(kProcesses, processes_.size(), [&](uint32_t i) { return HasProcess(i); });
    mark(kDevices, devices_.size(), [&](uint32_t i) { return HasDevice(i); });
    mark(kProperties, from_.properties.size(),
         [&](uint32_t i) { return HasProcess(from_.properties[i].process); });
    mark(kNotices, from_.notices.size(),
         [&](uint32_t i) { return HasProcess(from_.notices[i].process); });
    mark(kCapturedNodes, from_.captured_nodes.size(),
         [&](uint32_t i) { return HasProcess(from_.captured_nodes[i].process); });
    mark(kCompiledKernels, from_.compiled_kernels.size(),
         [&](uint32_t i) { return HasProcess(from_.compiled_kernels[i].process); });
    mark(kProfiles, from_.profiles.size(), has_profile);
    mark(kMetrics, from_.metrics.size(),
         [&](uint32_t i) { return has_profile(from_.metrics[i].profile); });
    mark(kInstructions, from_.instructions.size(),
         [&](uint32_t i) { return has_profile(from_.instructions[i].profile); });
    used.MarkReferencesOf(to_);
    used.FollowReferences();
    return used;
  }

  const Capture& from_;
  const Selection& selection_;
  Flags processes_;
  Flags devices_;
  Flags launches_;
  Nanos first_launch_ = kForever;
  Events to_;
};

}  // namespace

Capture Slice(const Capture& capture, const Selection& selection) {
  return Slicer(capture, selection).Run();
}

TimeSpan ExtentOf(const Capture& capture) {
  TimeSpan span{kForever, INT64_MIN};
  Events::ForEachTable([&](auto table) {
    for (const auto& row : capture.*table) {
      span = {std::min(span.start, row.start), std::max(span.end, EndOf(row))};
    }
  });
  return span.start == kForever ? TimeSpan{} : span;
}

}  // namespace gputap
