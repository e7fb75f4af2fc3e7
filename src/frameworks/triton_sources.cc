#include "frameworks/triton_sources.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace gputap {
namespace {

constexpr size_t kMostShapes = 8;

// Empty unless both marks are there.
std::string_view Between(std::string_view text, std::string_view before, std::string_view after) {
  const size_t start = text.find(before);
  if (start == text.npos) return {};
  text.remove_prefix(start + before.size());
  return text.substr(0, text.find(after) == text.npos ? 0 : text.find(after));
}

// Names and sizes are made of these, and nothing else of the job's files may reach a capture.
bool IsPlain(std::string_view text) {
  return !text.empty() && text.size() <= kLongestTritonText &&
         std::ranges::all_of(text, [](char c) {
           return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                  std::string_view("_., *+/()-").find(c) != std::string_view::npos;
         });
}

// "8x64 bf16" of "bf16[8, 64][64, 1]cuda:0". Empty for a scalar.
std::string ShapeOf(std::string_view tensor) {
  const std::string_view type = tensor.substr(0, tensor.find('[')),
                         sizes = Between(tensor, "[", "]");
  if (!IsPlain(type) || !IsPlain(sizes)) return {};
  std::vector<std::string_view> dimensions = Split(sizes, ',');
  for (std::string_view& size : dimensions) size = Trim(size);
  return fmt::format("{} {}", fmt::join(dimensions, "x"), type);
}

class SourceReader {
 public:
  void Read(std::string_view line, uint32_t number) {
    if (line.starts_with('#')) {
      ReadComment(line);
    } else if (line.starts_with('@')) {
      is_kernel_ |= line.starts_with("@jit") || Contains(line, ".jit");
    } else if (line.starts_with("def ")) {
      Define(Between(line, "def ", "("), number);
    } else if (line.starts_with("from ") && Contains(line, " import ")) {
      module_ = Between(line, "from ", " import ");
      ReadImports(line.substr(line.find(" import ") + std::string_view(" import ").size()));
      if (!Contains(line, "(") || Contains(line, ")")) module_ = {};
    } else if (!module_.empty()) {
      ReadImports(line);
      if (Contains(line, ")")) module_ = {};
    }
  }

  TritonSource source;

 private:
  void ReadComment(std::string_view line) {
    if (Contains(line, "Original ATen: [")) {
      const std::string_view operators = Between(line, "Original ATen: [", "]");
      operators_ = IsPlain(operators) ? operators : "";
      shapes_.clear();
    } else if (Contains(line, "= PlaceHolder[") && shapes_.size() < kMostShapes) {
      std::string shape = ShapeOf(Between(line, "Tensor \"", "\""));
      if (!shape.empty() && !std::ranges::count(shapes_, shape))
        shapes_.push_back(std::move(shape));
    }
  }

  // A kernel's helper functions come between its comments and its definition.
  void Define(std::string_view name, uint32_t number) {
    if (!std::exchange(is_kernel_, false) || !IsPlain(name) || defined_.size() == kMostTritonNames)
      return;
    // Older versions of Inductor call every kernel "triton_". A launch may be of any of them.
    if (!defined_.insert(name).second) {
      source.kernels.erase(std::string(name));
      return;
    }
    TritonKernel& kernel = source.kernels[std::string(name)] = {number};
    if (!name.starts_with("triton_")) return;
    kernel.operators = std::exchange(operators_, {});
    kernel.shapes = fmt::to_string(fmt::join(std::exchange(shapes_, {}), ", "));
  }

  void ReadImports(std::string_view names) {
    if (!IsPlain(module_)) return;
    for (std::string_view name : Split(names.substr(0, names.find_first_of("#)")), ',')) {
      name = Trim(name.substr(name.find('(') + 1));
      name = name.substr(0, name.find(' '));  // a kernel keeps its name under "as"
      if (IsPlain(name) && source.imports.size() < kMostTritonNames)
        source.imports[std::string(name)] = module_;
    }
  }

  bool is_kernel_ = false;   // the next function has Triton's decorator
  std::string_view module_;  // of the import whose list of names is open
  std::set<std::string_view> defined_;
  std::string_view operators_;
  std::vector<std::string> shapes_;
};

}  // namespace

TritonSource ReadTritonSource(std::string_view text) {
  SourceReader reader;
  for (uint32_t number = 1; !text.empty(); ++number) {
    const size_t length = std::min(text.find('\n'), text.size());
    reader.Read(Trim(text.substr(0, length)), number);
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return std::move(reader.source);
}

std::vector<std::string> PossibleFilesOfModule(std::string_view module, std::string_view importer) {
  constexpr size_t kMostFolders = 8;
  const size_t dots = std::min(module.find_first_not_of('.'), module.size());
  std::string path(module.substr(dots));
  std::ranges::replace(path, '.', '/');
  std::vector<std::string> files;
  for (size_t up = 1; up <= kMostFolders && !importer.empty(); ++up) {
    const size_t slash = importer.rfind('/');
    const std::string_view folder = importer.substr(0, slash + 1);
    if (!dots || up == dots) files.push_back(fmt::format("{}{}.py", folder, path));
    importer = slash == importer.npos ? "" : importer.substr(0, slash);
  }
  return files;
}

}  // namespace gputap
