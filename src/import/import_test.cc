#include <gmock/gmock.h>

#include <random>

#include "base/json_cursor.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "capture/slice.h"
#include "import/open.h"

namespace gputap {
namespace {

using testing::HasSubstr;

// Two steps. The second kernel has no launch, and the third runs after its step has ended.
constexpr std::string_view kTrace = R"json({"schemaVersion": 1, "traceEvents": [
{"ph":"X","cat":"user_annotation","name":"ProfilerStep#1","pid":9,"tid":9,"ts":0,"dur":100},
{"ph":"X","cat":"python_function","name":"train.py(3): main","pid":9,"tid":9,"ts":1,"dur":90},
{"ph":"X","cat":"python_function","name":"<built-in method mm of type object at 0x7f>",
 "pid":9,"tid":9,"ts":2,"dur":20},
{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":9,"tid":9,"ts":3,"dur":10,
 "args":{"Sequence number":7,"Input Dims":[[2, 3]],"dtype":N/A,"External id":4}},
{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":4,"dur":2,
 "args":{"correlation":1}},
{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":10.001,"dur":5.25,
 "args":{"device":0,"stream":7,"correlation":1,"grid":[4,2,1]}},
{"ph":"X","cat":"kernel","name":"orphan","pid":1,"tid":7,"ts":30,"dur":1,"args":{"device":1}},
{"ph":"X","cat":"cpu_op","name":"MmBackward0","pid":9,"tid":10,"ts":50,"dur":10,
 "args":{"Sequence number":7,"Fwd thread id":1}},
{"ph":"X","cat":"cuda_driver","name":"cuLaunchKernel","pid":9,"tid":10,"ts":51,"dur":2,
 "args":{"correlation":2}},
{"ph":"X","cat":"kernel","name":"late","pid":0,"tid":7,"ts":120,"dur":5,
 "args":{"device":0,"stream":7,"correlation":2}},
{"ph":"X","cat":"user_annotation","name":"ProfilerStep#2","pid":9,"tid":9,"ts":100,"dur":100}
], "baseTimeNanoseconds": 1735632360000000001})json";
constexpr Nanos kBase = 1735632360000000001;

Result<Opened> Open(std::string_view bytes) {
  return OpenAnySource(MemorySource(bytes), "t", false);
}
Capture Sample() { return *Open(kTrace)->capture; }

std::vector<std::string> KernelNames(const Capture& capture) {
  std::vector<std::string> names;
  for (const Kernel& k : capture.kernels)
    names.push_back(capture.strings[capture.configs[k.config].name]);
  return names;
}

TEST(PyTorch, TimesAreExactWhenTheBaseFollowsTheEvents) {
  const Capture capture = Sample();
  EXPECT_EQ(capture.kernels[0].start, kBase + 10001);
  EXPECT_EQ(capture.kernels[0].end, kBase + 15251);
  EXPECT_EQ(capture.configs[capture.kernels[0].config].grid_y, 2u);
  EXPECT_EQ(capture.kernels[1].call, kNone);
}

TEST(PyTorch, NoRangeOutlastsTheProfiler) {
  std::string trace(kTrace);
  trace.insert(trace.find('[') + 1, R"({"ph":"i","name":"Record Window End","ts":150},)");
  const Capture capture = *Open(trace)->capture;
  EXPECT_EQ(capture.ranges.front().end, kBase + 100 * kMicrosecond);
  EXPECT_EQ(capture.ranges.back().end, kBase + 150 * kMicrosecond);
}

TEST(PyTorch, LaunchesGetStacksAndSequenceNumbers) {
  const Capture capture = Sample();
  const Call& launch = capture.calls[capture.kernels[0].call];
  const std::vector<Frame> frames = capture.FramesOf(launch.stack);
  ASSERT_EQ(frames.size(), 1u);
  EXPECT_EQ(capture.strings[frames[0].function], "main");
  EXPECT_EQ(frames[0].line, 3u);
  EXPECT_EQ(capture.ranges[3].sequence, 8u);
  EXPECT_EQ(capture.strings[capture.ranges[3].details], R"({"Input Dims":[[2,3]],"dtype":"N/A"})");
  const Range& node = capture.ranges[4];
  EXPECT_EQ(node.kind, RangeKind::kBackward);
  EXPECT_EQ(node.sequence, 8u);
  EXPECT_EQ(node.forward_thread, launch.thread);
}

TEST(PyTorch, EveryPrefixGivesWhatItHolds) {
  size_t before = 0;
  for (size_t size = 0; size < kTrace.size(); ++size) {
    const Result<Opened> opened = Open(kTrace.substr(0, size));
    if (!opened.ok() || !opened->capture) {
      EXPECT_EQ(before, 0u) << size;
      continue;
    }
    const Capture& capture = *opened->capture;
    const size_t events = capture.ranges.size() + capture.calls.size() + capture.kernels.size();
    EXPECT_FALSE(capture.complete) << size;
    EXPECT_THAT(events - before, testing::AnyOf(0u, 1u)) << size;
    before = events;
  }
  EXPECT_EQ(before, 11u);
}

TEST(PyTorch, RandomDamageNeverGivesABrokenCapture) {
  std::mt19937 random(5);
  constexpr std::string_view kAlphabet = "{}[]\",:\\-.e9 \1";
  for (int round = 0; round < 1500; ++round) {
    std::string text(kTrace);
    for (int i = 0; i < 3; ++i)
      text[random() % text.size()] = kAlphabet[random() % kAlphabet.size()];
    const Result<Opened> opened = Open(text);
    if (!opened.ok() || !opened->capture) continue;
    for (const Kernel& kernel : opened->capture->kernels) {
      ASSERT_TRUE(0 <= kernel.start && kernel.start <= kernel.end) << text;
      ASSERT_LT(kernel.stream, opened->capture->streams.size());
    }
  }
}

TEST(PyTorch, DeepNestingIsRefused) {
  EXPECT_THAT(Open("{\"a\":" + std::string(100000, '[')).error().cause, HasSubstr("limit of 256"));
}

TEST(Json, DecimalsAreExact) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const auto ns = static_cast<int64_t>(random() >> (1 + random() % 63));
    EXPECT_EQ(JsonInteger(fmt::format("{}.{:03}", ns / 1000, ns % 1000), 3), ns);
    EXPECT_EQ(JsonInteger(fmt::format("-{}e-3", ns), 3), -ns);
  }
  EXPECT_EQ(JsonInteger("1.2345678E+3", 3), 1234568);
  EXPECT_EQ(JsonInteger("0.0004999", 3), 0);
  for (const char* bad : {"", "N/A", "1e400", "9223372036854775808", "1.2.3", "null"}) {
    EXPECT_EQ(JsonInteger(bad), std::nullopt) << bad;
  }
}

TEST(Json, StringsSurviveWritingAndReading) {
  std::mt19937 random(2);
  const char* pieces[] = {"\"", "\\", "\n", "\1", "a", "é", "😀", "\\u0041", "/"};
  for (int i = 0; i < 500; ++i) {
    std::string text, json;
    for (int n = random() % 8; n; --n) text += pieces[random() % std::size(pieces)];
    AppendJsonString(json, text);
    EXPECT_EQ(JsonText(JsonMember("{\"k\": " + json + "}", "k")), text);
  }
  EXPECT_EQ(JsonText(R"("\ud83d\ude00 \ud83d")"), "😀 \ufffd");
}

TEST(Json, WindowsPathsStayWhetherTheyWereEscapedOrNot) {
  for (const std::string path :
       {R"(D:\work\net\train.py(8): f)", R"(D:\new\table)", R"(C:\users\n)",
        R"(torch\nn\functional.py(3): relu)", R"(\\server\share\t.py(1): f)"}) {
    std::string escaped;
    AppendJsonString(escaped, path);
    EXPECT_EQ(JsonText(escaped), path);
    EXPECT_EQ(JsonText('"' + path + '"'), path);
  }
  EXPECT_EQ(JsonText(R"("caf\u00e9.py(1): two\nlines")"), "café.py(1): two\nlines");
}

TEST(PyTorch, ANameWithQuotesCostsNoEventWhereverTheBufferEnds) {
  std::mt19937 random(3);
  const char* pieces[] = {"\"", "\", \"", "\": ", "{", "}", "]", "x", " "};
  std::vector<std::string> names;
  std::string text = "[";
  while (text.size() < 1'500'000) {
    std::string name = "a\"b";
    for (auto count = random() % 100; count; --count) name += pieces[random() % std::size(pieces)];
    text += fmt::format(
        R"({{"ph": "X", "cat": "kernel", "name": "{}", "pid": 0, "ts": {}, "dur": 1}},)", name,
        names.size());
    names.push_back(name);
  }
  const Capture capture = *Open(text + "]")->capture;
  EXPECT_TRUE(capture.complete);
  EXPECT_EQ(KernelNames(capture), names);
}

TEST(Utf16, GivesTheSameTextInEitherOrderOfBytes) {
  std::mt19937 random(4);
  const std::pair<std::u16string_view, std::string_view> pieces[] = {
      {u"a", "a"}, {u"é", "é"}, {u"€", "€"}, {u"😀", "😀"}};
  const auto read_all = [](Source& source) { return std::string(*source.Peek(1 << 20)); };
  for (const bool big_endian : {false, true}) {
    std::u16string units = u"\ufeff";
    std::string expected, bytes;
    while (units.size() < 200'000) {
      const auto& [wide, narrow] = pieces[random() % std::size(pieces)];
      units += wide;
      expected += narrow;
    }
    for (const char16_t unit : units)
      bytes += {static_cast<char>(big_endian ? unit >> 8 : unit),
                static_cast<char>(big_endian ? unit : unit >> 8)};
    EXPECT_EQ(read_all(*Utf16Source(MemorySource(bytes))), expected);
    bytes += "\xdc\xdcxx";
    const std::unique_ptr<Source> damaged = Utf16Source(MemorySource(bytes));
    EXPECT_EQ(read_all(*damaged), expected);
    EXPECT_THAT(damaged->damage(), HasSubstr("UTF-16"));
  }
}

TEST(Slice, AWindowKeepsTheLaunchOfItsWork) {
  const Capture part = Slice(Sample(), {.from = kBase + 100'000});
  EXPECT_EQ(KernelNames(part), std::vector<std::string>{"late"});
  ASSERT_EQ(part.calls.size(), 1u);
  EXPECT_EQ(part.strings[part.calls[part.kernels[0].call].name], "cuLaunchKernel");
  ASSERT_EQ(part.ranges.size(), 4u);  // with those around the launch
  for (StringId id = 0; id < part.strings.size(); ++id) EXPECT_NE(part.strings[id], "gemm");
}

TEST(Slice, AStepKeepsTheWorkThatItLaunched) {
  const Capture part =
      Slice(Sample(), {.to = kBase + 100'000, .on_gpu = TimeSpan{0, kBase + 100'000}});
  EXPECT_THAT(KernelNames(part), testing::ElementsAre("gemm", "orphan", "late"));
  EXPECT_EQ(part.strings[part.FramesOf(part.calls[0].stack).at(0).file], "train.py");
}

TEST(Slice, ADeviceLeavesOtherProcessesOut) {
  Capture both = Sample();
  Merge(both, Sample());
  Finish(both);
  const Capture part = Slice(both, {.devices = {3}});
  EXPECT_EQ(part.processes.size(), 1u);
  ASSERT_EQ(part.devices.size(), 1u);
  EXPECT_EQ(part.devices[0].ordinal, 1u);
  EXPECT_EQ(KernelNames(part), std::vector<std::string>{"orphan"});
}

}  // namespace
}  // namespace gputap
