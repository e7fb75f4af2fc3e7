#include "capture/labels.h"
#include "capture/slice.h"
#include "export/common.h"
#include "export/export.h"
#include "export/export_file.h"
#include "model/scope.h"

namespace gputap {

Status ExportCsv(const Model& model, const ExportTarget& target) {
  const Capture& capture = model.capture;
  ExportFile file = TRY(ExportFile::Create(target.path, target.force));
  std::string& out = file.text;
  out +=
      "kind,name,start_ns,duration_ns,bytes,grid_x,grid_y,grid_z,block_x,block_y,block_z,registers,"
      "shared_bytes,pid,rank,device,stream,correlation,graph,launch_start_ns,tid,file,line,"
      "function\n";
  const Nanos origin = ExtentOf(capture).start;
  const Places& places = model.places();
  const auto cell = [&](bool known, auto value) {
    out += ',';
    if (known) file.Print("{}", value);
  };
  const auto text = [&](std::string_view value) { AppendCsvText(out += ',', value); };
  const Scope scope(model, {}, 0);
  ForEachWork(capture, [&]<class Work>(const Work& work) {
    if (scope.is_steps() && !scope.Holds(work)) return;
    if constexpr (std::is_same_v<Work, Kernel>) {
      const LaunchConfig& k = capture.configs[work.config];
      out += "kernel";
      text(capture.strings[k.name]);
      file.Print(",{},{},", work.start - origin, work.end - work.start);
      for (const uint32_t value : {k.grid_x, k.grid_y, k.grid_z, k.block_x, k.block_y, k.block_z,
                                   k.registers, k.static_shared_bytes + k.dynamic_shared_bytes}) {
        cell(k.grid_x, value);
      }
    } else {
      out += work.kind == CopyKind::kMemset ? "memset" : "memcpy";
      text(NameOfCopy(work));
      file.Print(",{},{},{},,,,,,,,", work.start - origin, work.end - work.start, work.bytes);
    }
    const Stream& stream = capture.streams[work.stream];
    const Process& process = capture.processes[capture.devices[stream.device].process];
    cell(true, process.pid);
    cell(process.rank >= 0, process.rank);
    file.Print(",{},{}", capture.devices[stream.device].ordinal, stream.id);
    cell(work.correlation, work.correlation);
    cell(work.graph, work.graph);
    const Call* call = work.call == kNone ? nullptr : &capture.calls[work.call];
    cell(call, call ? call->start - origin : 0);
    cell(call, call ? capture.threads[call->thread].tid : 0);
    const Frame& frame = places.line(places.site(model.SiteOf(work)).line);
    text(places.names[frame.file]);
    cell(frame.line, frame.line);
    text(places.names[frame.function]);
    out += '\n';
    file.Drain();
  });
  return file.Commit();
}

}  // namespace gputap
