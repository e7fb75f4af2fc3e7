#include "frameworks/compilers.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "frameworks/triton_sources.h"

namespace gputap {
namespace {

using testing::ElementsAre;

TEST(Compilers, NamesXlasOperations) {
  EXPECT_EQ(XlaOperationOf("Thunk:#name=jit(f)/mlp/tanh,hlo_op=tanh.1,unique_hlo_op_id=7#"),
            "jit(f)/mlp/tanh");
  EXPECT_EQ(XlaOperationOf("Thunk:#hlo_op=command_buffer_1#"), "command_buffer_1");
  EXPECT_EQ(XlaOperationOf("Thunk:#name=,hlo_op=copy.2#"), "copy.2");
  EXPECT_EQ(XlaOperationOf("XlaModule:#hlo_module=jit_f#"), "");
}

TEST(TritonSources, FollowsImports) {
  const TritonSource source = ReadTritonSource(
      "from a.b import c, d as e  # f\r\nfrom ..g import (\n  h,\n  i)\nj = 1\nimport k\n");
  EXPECT_EQ(source.imports, (std::map<std::string, std::string>{
                                {"c", "a.b"}, {"d", "a.b"}, {"h", "..g"}, {"i", "..g"}}));
  EXPECT_THAT(PossibleFilesOfModule("..g", "/x/y/z.py"), ElementsAre("/x/g.py"));
  EXPECT_THAT(PossibleFilesOfModule("a.b", "/x/z.py"), ElementsAre("/x/a/b.py", "/a/b.py"));
  EXPECT_THAT(PossibleFilesOfModule("a", "z.py"), ElementsAre("a.py"));
}

TEST(TritonSources, LeavesOutANameThatIsDefinedTwice) {
  const std::string kernel = "@triton.jit\ndef triton_(x):\n";
  EXPECT_EQ(ReadTritonSource(kernel).kernels.size(), 1);
  EXPECT_TRUE(ReadTritonSource(kernel + kernel + kernel).kernels.empty());
}

// Whatever lies between the kernels, and however the lines end, each keeps its own comments.
TEST(TritonSources, FindsEachKernelAmongOtherText) {
  constexpr const char* kNoise[] = {"",
                                    "x = 1",
                                    "def plain(a):",
                                    "@triton.jit\ndef _helper(a):",
                                    "# def triton_poi_x(",
                                    "    return \"\xff\x1b\""};
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const std::string end = random() % 2 ? "\n" : "\r\n";
    std::string text;
    const auto add_noise = [&] {
      for (unsigned i = random() % 4; i; --i) text += kNoise[random() % std::size(kNoise)] + end;
    };
    std::vector<uint32_t> lines;
    for (unsigned i = 0, count = 1 + random() % 5; i < count; ++i) {
      add_noise();
      text += fmt::format("# Source Nodes: [a], Original ATen: [aten.add, aten.op{}]{}", i, end);
      for (int twice = 0; twice < 2; ++twice)
        text += fmt::format("#  %a : Tensor \"f32[8, {}][1, 1]cuda:0\" = PlaceHolder[a]{}", i, end);
      add_noise();
      text += "@triton.jit" + end;
      lines.push_back(std::ranges::count(text, '\n') + 1);
      text += fmt::format("def triton_poi_fused_{}(x):{}", i, end);
    }
    const TritonSource source = ReadTritonSource(text);
    for (size_t i = 0; i < lines.size(); ++i) {
      const TritonKernel& kernel = source.kernels.at(fmt::format("triton_poi_fused_{}", i));
      EXPECT_EQ(kernel.line, lines[i]) << seed;
      EXPECT_EQ(kernel.operators, fmt::format("aten.add, aten.op{}", i)) << seed;
      EXPECT_EQ(kernel.shapes, fmt::format("8x{} f32", i)) << seed;
    }
    EXPECT_FALSE(source.kernels.contains("plain"));

    for (int damage = 0; damage < 20; ++damage)
      text[random() % text.size()] = static_cast<char>(random());
    for (const auto& [name, kernel] : ReadTritonSource(text).kernels) {
      for (const char c : name + kernel.operators + kernel.shapes) EXPECT_TRUE(c >= ' ' && c < 127);
    }
  }
}

}  // namespace
}  // namespace gputap
