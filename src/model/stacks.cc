#include "model/stacks.h"

#include "frameworks/compilers.h"
#include "frameworks/frames.h"
#include "frameworks/module_names.h"
#include "model/modules.h"

namespace gputap {
namespace {

struct FrameFacts {
  LineId line = 0;
  FrameOwner owner = FrameOwner::kInternal;
  FrameOwner owner_in_command = FrameOwner::kInternal;
  bool is_command = false;
  bool is_only_module = false;  // it names a module, and no place in the code
  bool loads_data = false;
  Checkpointing checkpointing = Checkpointing::kAsBefore;
  CompilerFrame compiler = CompilerFrame::kOther;
  bool resumes = false;
};

FrameFacts FactsOf(const Capture& capture, const Frame& frame, Places& places) {
  const std::string &file = capture.strings[frame.file],
                    &function = capture.strings[frame.function];
  const auto owner = [&](bool in_command) {
    return frame.language == Language::kPython ? OwnerOfPythonFrame(file, function, in_command)
                                               : OwnerOfNativeFrame(file, function);
  };
  return {places.LineOf(capture, frame),
          owner(false),
          owner(true),
          file == "<string>",
          file.empty() && !ModuleOfFrame(function).empty(),
          IsDataLoaderFile(file),
          CheckpointingOfFrame(file, function),
          CompilerFrameOf(file, function),
          ResumesAfterGraphBreak(function)};
}

// The innermost line of each sort, from the outermost frame to some node.
struct LinesSoFar {
  LineId user = 0, package = 0, above_loader = 0;
  LineId above_compiled = 0;  // the user's line that called the compiled function
  uint32_t user_frames_below_it = 0;
  bool in_command = false;
};

// Dynamo gives a compiled function's frame the line of its graph's start, which says little. So its
// caller is the line, and it stands below that as a library's line would.
void FollowCompiler(const FrameFacts& frame, FrameOwner owner, const StackReading& caller,
                    LinesSoFar& lines, StackReading& reading) {
  reading.compiles = caller.compiles || frame.compiler == CompilerFrame::kCompiles;
  reading.region = caller.region;
  reading.resumes = caller.resumes;
  if (reading.compiles || caller.region == Region::kCompiled) return;
  if (owner != FrameOwner::kInternal) reading.resumes = frame.resumes;
  lines.user_frames_below_it += owner == FrameOwner::kUser;
  if (frame.compiler == CompilerFrame::kEntry) {
    reading.region = Region::kEager;
    lines.above_compiled = lines.user;
    lines.user_frames_below_it = 0;
  } else if (frame.compiler == CompilerFrame::kRunsGraph && caller.region == Region::kEager) {
    reading.region = Region::kCompiled;
    if (lines.above_compiled && lines.user_frames_below_it == 1 && !lines.package)
      lines.package = std::exchange(lines.user, lines.above_compiled);
  }
}

}  // namespace

std::vector<StackReading> ReadStacks(const Capture& capture, Places& places) {
  std::vector<FrameFacts> frames;
  frames.reserve(capture.frames.size());
  for (const Frame& frame : capture.frames) frames.push_back(FactsOf(capture, frame, places));

  std::vector<LinesSoFar> so_far(capture.stacks.size());
  std::vector<StackReading> readings(capture.stacks.size());
  for (StackId id = 1; id < capture.stacks.size(); ++id) {
    const StackNode& node = capture.stacks[id];
    const FrameFacts& frame = frames[node.frame];
    LinesSoFar& lines = so_far[id] = so_far[node.parent];
    if (!node.parent) lines.in_command = frame.is_command;
    const FrameOwner owner = lines.in_command ? frame.owner_in_command : frame.owner;
    if (owner == FrameOwner::kUser) {
      lines.user = frame.line;
      lines.package = 0;
    } else if (owner == FrameOwner::kPackage) {
      lines.package = frame.line;
    }
    StackReading& reading = readings[id];
    FollowCompiler(frame, owner, readings[node.parent], lines, reading);
    if (frame.loads_data && !readings[node.parent].loads_data) lines.above_loader = lines.user;
    reading.loads_data = frame.loads_data || readings[node.parent].loads_data;
    reading.only_internals = !lines.user && !lines.package;
    reading.site = lines.user ? places.SiteOf({lines.user, lines.package})
                              : places.SiteOf({lines.package ? lines.package : frame.line});
    const StackReading& caller = readings[node.parent];
    if (frame.is_only_module) reading.site = caller.site;
    reading.checkpoint_site =
        frame.checkpointing == Checkpointing::kForward ? caller.site : caller.checkpoint_site;
    reading.recomputes = frame.checkpointing == Checkpointing::kRecomputation ||
                         (caller.recomputes && frame.checkpointing != Checkpointing::kBackward);
    const bool in_dataset = lines.above_loader && lines.above_loader != lines.user;
    reading.loading_site =
        in_dataset ? places.SiteOf({lines.above_loader, lines.user}) : reading.site;
  }
  FindModules(capture, places, readings);
  return readings;
}

}  // namespace gputap
