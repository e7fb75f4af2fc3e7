#include "cli/recording/record_options.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <filesystem>

#include "attach/inner_pid.h"
#include "base/hash.h"
#include "base/output_file.h"
#include "base/text.h"
#include "capture/writer.h"
#include "cli/export_formats.h"
#include "cli/inputs.h"
#include "cli/probing/probe_console.h"
#include "cli/probing/probe_options.h"
#include "probe/open.h"

namespace gputap {
namespace {

// An option whose value `parse` turns into `place`.
template <class Place, class Parse>
auto Into(Place& place, Parse parse) {
  return [&place, parse](const std::string& text) -> Status {
    place = TRY(parse(text));
    return {};
  };
}

// "10kHz" or "500" as the time between two samples.
Result<Nanos> ParseRate(std::string_view given) {
  std::string text = Lower(Trim(given));
  if (text.ends_with("hz")) text.resize(text.size() - 2);
  const bool thousands = text.ends_with('k');
  const double rate =
      ParseNumber<double>(Trim(text.substr(0, text.size() - thousands))).value_or(0) *
      (thousands ? 1000 : 1);
  if (!(rate >= 10 && rate <= 100'000)) return Fail("'{}' is not a rate from 10 to 100kHz", given);
  return static_cast<Nanos>(kSecond / rate);
}

// The file appears only later, so the name is claimed by a socket that goes with the recorder.
// False when another recorder of this host has it.
bool Claim(const std::string& path, Fd& claim) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string whole = AbsolutePath(std::string(DirName(path))) + std::string(BaseName(path));
  fmt::format_to(address.sun_path + 1, "gputap-name-{:x}", HashBytes(whole));
  claim = Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return bind(claim.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
         errno != EADDRINUSE;
}

std::string FreeName(const std::string& folder, Fd& claim) {
  const std::string stem = folder + FormatWallTime(WallNow(), "gputap-%Y%m%d-%H%M%S");
  std::string path = fmt::format("{}{}", stem, kCaptureEnding);
  for (int number = 2; !Claim(path, claim) || Exists(path); ++number)
    path = fmt::format("{}-{}{}", stem, number, kCaptureEnding);
  return path;
}

void DeclareTiming(Options& declare, RecordOptions& o) {
  declare.Group("When (by default from now until Ctrl-C or the job's end)");
  declare.Duration("-d,--duration", o.duration, "Record for this long");
  declare.Custom(
      "--steps", "N",
      [&o](const std::string& text) -> Status {
        o.steps = ParseNumber<uint32_t>(Trim(text)).value_or(0);
        return o.steps ? Status() : Fail("'{}' is not a number of 1 or more", text);
      },
      "Record this many whole steps");
  declare.Count("--skip-steps", o.skip_steps, "Let this many steps pass first");
  declare.Text("--step-marker", "NAME", o.step_marker, "The range or kernel that begins each step");
  declare.Duration("--delay", o.delay, "Wait this long first, without tracing");
  declare.Custom("--at", "TIME", Into(o.at, ParseWallTime),
                 "Start at this time, such as 14:05:30, on every host");
  declare.Custom("--start-on", "EVENT", Into(o.start_on, EventPattern::Parse),
                 "Start with range:NAME, python:FUNCTION, kernel:NAME or profiler");
  declare.Custom("--stop-on", "EVENT", Into(o.stop_on, EventPattern::Parse),
                 "Stop when such an event ends");
  declare.Duration("--wait", o.wait, "Give up on a trigger or a step after this long (10m)");
  declare.Custom(
      "--budget", "SHARE",
      [&o](const std::string& text) -> Status {
        o.budget = TRY(ParseShare(text));
        return o.budget > 0 ? Status() : Fail("it must be above zero");
      },
      "Always on: short windows that cost the job this much on average, such as 1%");
  declare.Duration("--window", o.budget_window, "The length of each such window (500ms)");
  declare.Count("--max-windows", o.most_windows,
                "Stop after this many, since each leaves 0.6 MiB of GPU memory behind (200)");
}

void DeclareFlight(Options& declare, RecordOptions& o) {
  FlightOptions& flight = o.flight;
  declare.Group("Flight recorder");
  declare.Custom(
      "--flight", "DURATION",
      [&flight](const std::string& text) -> Status {
        flight.keep = TRY(ParseDuration(text));
        return flight.keep ? Status() : Fail("it must be above zero");
      },
      "Keep this much in memory, and write it out when a rule fires");
  declare
      .Custom(
          "--dump-on", "RULE",
          [&flight](const std::string& text) {
            return (flight.rules ? *flight.rules : flight.rules.emplace()).Add(text);
          },
          "'step > 2x median', 'step > 300ms', 'gap > 50ms', 'hang > 10s', oom, exit or signal",
          Option::Arity::kMany)
      .CommaSeparated();
  declare.Texts("--idle-in", "FUNCTION", flight.idle_functions,
                "A Python function in which the job only waits for work; none counts all time");
  declare.Duration("--cooldown", flight.cooldown,
                   "Ignore slow steps and gaps for this long after a file (30s)");
  declare.Count("--max-files", flight.most_files, "Stop after this many files (10)");
  declare.Custom("--max-disk", "SIZE", Into(flight.most_bytes, ParseSize),
                 "Stop before the files pass this size (1GB)");
  declare.Custom("--max-memory", "SIZE", Into(o.memory, ParseSize),
                 "Keep no more events than this in memory (256MB)");
}

}  // namespace

Option& DeclarePids(Options& declare, std::vector<pid_t>& pids, std::string help) {
  const auto take = [&pids](const std::string& text) -> Status {
    for (const std::string_view word :
         Split(text, text.find('\n') == std::string::npos ? ' ' : '\n')) {
      pids.push_back(TRY(ResolvePid(word)));
    }
    return {};
  };
  return declare.Custom("-p,--pid", "PID", take, std::move(help), Option::Arity::kMany)
      .CommaSeparated();
}

void RecordArguments::Declare(Options& declare) {
  RecordOptions& o = options;
  may_export = true;
  declare.Group("What");
  DeclarePids(declare, o.pids, "A running job, or its launcher; several may be given");
  declare.Flag("--all", o.all, "Every process that uses a GPU");
  declare.Flag("--outside", o.outside,
               "Load nothing into the job: sample its threads, and read its GPU");
  declare
      .Texts("--trace", "SOURCE", sources,
             "Add api, ops, memory, native or counters (which alone stays out of the job); or pick "
             "from kernels, calls, python, nvtx, torch and host")
      .CommaSeparated();
  declare.Custom("--counter-rate", "RATE", Into(o.counter_interval, ParseRate),
                 "Samples of the counters a second, from 10 to 100kHz (10kHz)");
  declare.Texts("--probe", "PROBE", probes, "Let a probe steer the capture; see gputap probe list");
  DeclareSettings(declare, settings);
  DeclareTiming(declare, o);
  DeclareFlight(declare, o);
  declare.Group("Output");
  declare.Text("-o,--output", "FILE", o.output, "Where to write (gputap-DATE-TIME.gputap)");
  declare.Text("--format", "FORMAT", format, "Also export as " + ExportFormatNames());
  declare.Text("--probe-results", "FILE", probe_results,
               "Also write what the probes print and hold, as JSON, at the end");
  declare.Flag("-f,--force", o.force, "Overwrite an existing file");
  declare.Flag("--json", json, "Print the files and each process's outcome as JSON");
  DeclareWayIn(declare);
}

void RecordArguments::DeclareWayIn(Options& declare) {
  RecordOptions& o = options;
  declare.Group("Getting in and out");
  declare.Text("--cupti", "PATH", o.cupti,
               "The libcupti.so for counters, and for a job that has none loaded");
  declare.Flag("--ignore-seccomp", o.ignore_seccomp,
               "Attach although the job's seccomp filter cannot be read");
  declare.Duration("--entry-wait", o.entry_patience,
                   "Wait this long for a safe moment to enter, then stay outside (3s)");
  declare.Flag("--ignore-queued-work", o.ignore_queued_work,
               "Enter without a safe moment, which freezes the job until its GPU work ends");
  declare.Flag("--soft-stop", o.soft_stop, "Only switch tracing off, and leave CUPTI initialised");
  declare.Duration("--release-wait", o.release_patience,
                   "Wait this long for a safe moment, then stop softly (15s)");
}

Status RecordArguments::Complete() {
  if (options.flight.rules && options.flight.rules->out_of_memory) sources.emplace_back("memory");
  options.sources = TRY(ParseSources(sources));
  // One tool at a time can have the counters, so a recorder that stays takes them only when asked.
  options.counters_if_free =
      !options.flight.keep && options.budget <= 0 && !LeavesOutCounters(sources);
  TRY(options.Check());
  if (!probe_results.empty()) {
    if (probes.empty())
      return Fail("--probe-results needs a probe").WithFix("add --probe").AsUsage();
    if (probe_results == "-" || probe_results == options.output)
      return Fail("--probe-results needs a file of its own").WithFix("name one").AsUsage();
    TRY(OutputFile::Create(probe_results, options.force));
  }
  options.probes = TRY(probe::OpenProbes(probes, settings));
  if (!probes.empty()) TRY(PrepareForProbes(options));
  // The job's GPU need not be among ours. A launched job sees what we see.
  if (options.command.empty()) unsetenv("CUDA_VISIBLE_DEVICES");
  if (options.at && options.at < WallNow()) {
    return Fail("--at: {} has passed", FormatWallTime(options.at))
        .WithFix("choose a later time, and check this host's clock");
  }
  std::string& output = options.output;
  if (format.empty() && may_export && !options.flight.keep) format = ExportFormatOfPath(output);
  if (Lower(format) == "gputap") format.clear();
  if (!format.empty()) TRY(CheckExportFormat(format));
  const bool streamed = output == "-";
  if (streamed && (json || !format.empty() || options.flight.keep || !options.command.empty())) {
    return Fail("-o - leaves no room for other output").WithFix("name a file").AsUsage();
  }
  // As an export to a folder does, which may be the capture's.
  if (std::error_code ignored; output.ends_with('/') || !format.empty())
    std::filesystem::create_directories(std::filesystem::path(output).parent_path(), ignored);
  if (output.empty() || (IsDirectory(output) && format.empty())) {
    output = FreeName(output.empty() || output.ends_with('/') ? output : output + "/", name_claim);
    options.output_is_generated = true;
  }
  if (!format.empty()) {
    if (options.flight.keep)
      return Fail("--format does not go with --flight")
          .WithFix("use gputap export on its files")
          .AsUsage();
    // The capture is kept beside the export.
    const bool names_capture = Lower(output).ends_with(kCaptureEnding);
    export_path =
        names_capture
            ? DefaultExportPath(output.substr(0, output.size() - kCaptureEnding.size()), format)
            : output;
    while (output.size() > 1 && output.ends_with('/')) output.pop_back();
    if (!names_capture) output += kCaptureEnding;
    if (!IsDirectory(export_path)) TRY(CheckMayWrite(export_path, options.force));
  }
  for (const std::string& written : {output, export_path, probe_results}) {
    for (const auto& inputs : {probes, options.command, {options.cupti}}) {
      if (!IsDirectory(written)) TRY(CheckIsNoInput(written, inputs));
    }
  }
  struct stat info{};
  const bool is_pipe = stat(output.c_str(), &info) == 0 && S_ISFIFO(info.st_mode);
  if (!is_pipe) TRY(OutputFile::Create(output, options.force || options.flight.keep));
  return {};
}

}  // namespace gputap
