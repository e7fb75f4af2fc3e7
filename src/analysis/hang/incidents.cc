#include "analysis/hang/incidents.h"

#include <map>

#include "analysis/wording.h"

namespace gputap {
namespace {

// Each incident costs a pass over the GPU work, and a real capture has a handful.
constexpr size_t kMostExplained = 100;

bool Concerns(uint32_t chosen, uint32_t process) { return chosen == kNone || chosen == process; }

// False when the thread had no Python stack then.
bool BlameThread(const Model& model, const Incident& incident, const Track& samples,
                 IncidentReport& report) {
  std::map<Ids, Nanos> times;
  bool has_stack = false;
  const Nanos start = std::min(incident.start, incident.end - 1);
  samples.ForEachOverlap(start, incident.end, [&](Nanos from, Nanos to, uint32_t row) {
    const HostSample& sample = model.capture.host_samples[row];
    const Cause cause{Part::kHostStall, model.Read(sample.stack).site, sample.state,
                      model.Name(sample.system_call)};
    const Nanos time = times[cause.Key()] += to - from;
    has_stack |= sample.stack != 0;
    if (std::pair(cause.site != 0, time) > std::pair(report.host.site != 0, report.host_time)) {
      report.host = cause;
      report.host_time = time;
    }
  });
  return has_stack;
}

void BlameHost(const Model& model, const Incident& incident, const std::vector<Track>& samples,
               IncidentReport& report) {
  if (incident.thread != kNone && BlameThread(model, incident, samples[incident.thread], report))
    return;
  for (uint32_t process = 0; process < model.capture.processes.size(); ++process) {
    const uint32_t main = model.process(process).main_thread;
    if (main == kNone || !Concerns(incident.process, process)) continue;
    if (BlameThread(model, incident, samples[main], report)) return;
  }
}

std::optional<IncidentReport::Work> LongestWork(const Model& model, const Incident& incident) {
  const Capture& capture = model.capture;
  std::optional<IncidentReport::Work> found;
  Nanos longest = 0;
  const auto search = [&](const auto& table, auto name_of) {
    for (const auto& work : table) {
      if (work.start >= incident.end) break;
      const Nanos inside = std::min(work.end, incident.end) - std::max(work.start, incident.start);
      if (inside <= longest || !Concerns(incident.process, capture.ProcessOfStream(work.stream)))
        continue;
      longest = inside;
      found = {std::string(name_of(work)), model.SiteOf(work), capture.streams[work.stream].id,
               work.end - work.start};
    }
  };
  search(capture.kernels, [&](const Kernel& k) -> std::string_view {
    return capture.strings[capture.configs[k.config].name];
  });
  search(capture.copies, [](const Copy& copy) { return NameOf(copy.kind); });
  return found;
}

// Threads that wait outside Python, as those of libraries' pools do, are many and say nothing.
std::vector<IncidentReport::ThreadStack> ListThreads(const Model& model, const Incident& incident,
                                                     const std::vector<Track>& tracks) {
  const Capture& capture = model.capture;
  std::vector<IncidentReport::ThreadStack> threads;
  for (uint32_t i = 0; i < capture.threads.size(); ++i) {
    Thread thread = capture.threads[i];
    const std::vector<Interval>& samples = tracks[i].intervals();
    if (samples.empty() || !Concerns(incident.process, thread.process)) continue;
    const Interval& nearest = *std::ranges::min_element(
        samples, {}, [&](const Interval& s) { return std::abs(s.end - incident.end); });
    const HostSample& sample = capture.host_samples[nearest.row];
    const bool matters = i == incident.thread || i == model.process(thread.process).main_thread ||
                         model.origins().runs_autograd[i];
    if (!sample.stack && sample.state == HostState::kBlocked && !matters) continue;
    thread.name = model.Name(thread.name);
    auto& listed = threads.emplace_back(thread, sample.state, model.Name(sample.system_call));
    for (StackId node = sample.stack ? sample.stack : sample.native_stack; node;
         node = capture.stacks[node].parent)
      listed.frames.push_back(model.LineOfFrame(capture.stacks[node].frame));
  }
  return threads;
}

}  // namespace

std::vector<IncidentReport::Work> UnfinishedWork(const Model& model, uint32_t process,
                                                 Nanos since) {
  const Capture& capture = model.capture;
  const auto order = [&](const Unfinished& work) {
    return std::pair(work.call == kNone ? work.start : capture.calls[work.call].start,
                     work.correlation);
  };
  std::map<uint32_t, const Unfinished*> first_by_stream;
  for (const Unfinished& work : capture.unfinished) {
    if (work.start < since || !Concerns(process, capture.ProcessOfStream(work.stream))) continue;
    const Unfinished*& first = first_by_stream[work.stream];
    if (!first || order(work) < order(*first)) first = &work;
  }
  std::vector<IncidentReport::Work> found;
  for (const auto& [stream, work] : first_by_stream) {
    const StringId name =
        work->name || work->call == kNone ? work->name : capture.calls[work->call].kernel;
    found.push_back({capture.strings[name], model.SiteOf(work->call), capture.streams[stream].id});
  }
  return found;
}

std::vector<IncidentReport> ExplainIncidents(const Model& model) {
  const Capture& capture = model.capture;
  if (capture.incidents.empty()) return {};
  const std::vector<Track> samples = SampleTracks(capture);
  std::vector<IncidentReport> reports;
  for (const Incident& incident : capture.incidents) {
    IncidentReport& report = reports.emplace_back(incident);
    report.incident.kind = model.Name(incident.kind);
    report.incident.detail = model.Name(incident.detail);
    if (reports.size() > kMostExplained) continue;
    // A failed request has a stack of its own, and a sample would show what came after it.
    if (model.capture.strings[incident.kind] != "oom") BlameHost(model, incident, samples, report);
    report.longest_work = LongestWork(model, incident);
    if (capture.strings[incident.kind] != "hang") continue;
    // What an earlier incident left unfinished may have ended since.
    const Nanos since =
        capture.unfinished.empty() ? 0 : std::min(incident.start, capture.unfinished.back().start);
    report.unfinished = UnfinishedWork(model, incident.process, since);
    report.threads = ListThreads(model, incident, samples);
  }
  return reports;
}

}  // namespace gputap
