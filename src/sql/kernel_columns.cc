#include "sql/kernel_columns.h"

#include "frameworks/kernel_names.h"
#include "sql/nsys_codes.h"
#include "sql/tables.h"

namespace gputap {
namespace {

using Cell = std::optional<int64_t>;
using Row = const Kernel&;

Cell Known(int64_t value) { return value ? Cell(value) : std::nullopt; }

class KernelColumns {
 public:
  KernelColumns(const Model& model, const ByteSink& sink)
      : model_(model), capture_(model.capture), source_(model), sink_(sink) {}

  Status Write() {
    TRY(WriteRun());
    TRY(WriteConfig());
    TRY(WriteLaunch());
    return WriteOrigin();
  }

 private:
  Status Integers(const char* name, const std::function<Cell(Row)>& cell_of) {
    ArrowColumn column(name, ArrowColumn::Type::kInteger);
    for (Row kernel : capture_.kernels) {
      const Cell cell = cell_of(kernel);
      cell ? column.AddInteger(*cell) : column.AddNull();
    }
    return column.Write(sink_);
  }

  // `text_of` is asked once for each id.
  Status Texts(const char* name, const std::function<Cell(Row)>& id_of,
               const std::function<std::string(int64_t)>& text_of) {
    ArrowColumn column(name, ArrowColumn::Type::kText);
    std::unordered_map<int64_t, int32_t> codes;
    for (Row kernel : capture_.kernels) {
      const Cell id = id_of(kernel);
      if (id && !codes.contains(*id)) codes[*id] = column.CodeOf(text_of(*id));
      id ? column.AddCode(codes[*id]) : column.AddNull();
    }
    return column.Write(sink_);
  }

  const LaunchConfig& ConfigOf(Row kernel) const { return capture_.configs[kernel.config]; }

  Status WriteRun() {
    TRY(Integers("start", [&](Row k) { return k.start - source_.origin; }));
    TRY(Integers("end", [&](Row k) { return k.end - source_.origin; }));
    TRY(Integers("duration", [](Row k) { return k.end - k.start; }));
    const auto name = [&](Row k) { return ConfigOf(k).name; };
    TRY(Texts("name", name, [&](int64_t id) { return capture_.strings[id]; }));
    TRY(Texts("short_name", name,
              [&](int64_t id) { return ShortKernelName(capture_.strings[id]); }));
    const auto process = [&](Row k) -> const Process& {
      return capture_.processes[capture_.ProcessOfStream(k.stream)];
    };
    TRY(Integers("pid", [&](Row k) { return process(k).pid; }));
    TRY(Integers("rank", [&](Row k) { return process(k).rank < 0 ? Cell() : process(k).rank; }));
    TRY(Integers("device", [&](Row k) {
      return capture_.devices[capture_.streams[k.stream].device].ordinal;
    }));
    return Integers("stream",
                    [&](Row k) { return static_cast<int64_t>(capture_.streams[k.stream].id); });
  }

  Status WriteConfig() {
    TRY(Integers("grid_x", [&](Row k) { return ConfigOf(k).grid_x; }));
    TRY(Integers("grid_y", [&](Row k) { return ConfigOf(k).grid_y; }));
    TRY(Integers("grid_z", [&](Row k) { return ConfigOf(k).grid_z; }));
    TRY(Integers("block_x", [&](Row k) { return ConfigOf(k).block_x; }));
    TRY(Integers("block_y", [&](Row k) { return ConfigOf(k).block_y; }));
    TRY(Integers("block_z", [&](Row k) { return ConfigOf(k).block_z; }));
    TRY(Integers("registers", [&](Row k) { return Known(ConfigOf(k).registers); }));
    TRY(Integers("shared_bytes", [&](Row k) {
      return int64_t{ConfigOf(k).static_shared_bytes} + ConfigOf(k).dynamic_shared_bytes;
    }));
    return Integers("graph", [](Row k) { return Known(k.graph); });
  }

  Status WriteLaunch() {
    const auto of_call = [&](const char* name, const std::function<int64_t(const Call&)>& value) {
      return Integers(
          name, [&](Row k) { return k.call == kNone ? Cell() : value(capture_.calls[k.call]); });
    };
    TRY(Integers("correlation", [](Row k) { return Known(k.correlation); }));
    TRY(of_call("tid",
                [&](const Call& c) { return source_.global_tids[c.thread] & nsys::kIdMask; }));
    TRY(of_call("launch_start", [&](const Call& c) { return c.start - source_.origin; }));
    return of_call("launch_end", [&](const Call& c) { return c.end - source_.origin; });
  }

  Status WriteOrigin() {
    const Places& places = model_.places();
    const auto name = [&](int64_t id) { return places.names[id]; };
    const auto line = [&](Row k) -> const Frame& {
      return places.line(places.site(model_.SiteOf(k)).line);
    };
    const StepFinder steps(model_);
    TRY(Integers("stack", [&](Row k) { return Known(model_.OriginOf(k).stack); }));
    TRY(Integers("step", [&](Row k) {
      const Step* step = steps.StepOf(k);
      return step ? Cell(step->number) : std::nullopt;
    }));
    TRY(Texts(
        "kind", [&](Row k) { return static_cast<int64_t>(model_.KindOf(k)); },
        [](int64_t kind) { return std::string(NameOf(static_cast<WorkKind>(kind))); }));
    TRY(Texts(
        "operator", [&](Row k) { return Known(model_.OperatorOf(model_.OriginOf(k))); }, name));
    TRY(Texts("file", [&](Row k) { return Known(line(k).file); }, name));
    TRY(Integers("line", [&](Row k) { return Known(line(k).line); }));
    TRY(Texts("function", [&](Row k) { return Known(line(k).function); }, name));
    return Texts(
        "module", [&](Row k) { return Known(model_.OriginOf(k).module); },
        [&](int64_t id) { return places.DescribeModule(id); });
  }

  const Model& model_;
  const Capture& capture_;
  const SqlSource source_;
  const ByteSink& sink_;
};

}  // namespace

Status WriteKernelColumns(const Model& model, const ByteSink& sink) {
  return KernelColumns(model, sink).Write();
}

}  // namespace gputap
