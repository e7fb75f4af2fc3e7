#include "capture/names.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "base/text.h"

namespace gputap {

std::string Demangle(std::string_view name) {
  // The demangler keeps about 80 bytes a character on the stack.
  constexpr size_t kLongestMangledName = 16384;
  std::string text(name);
  if (!name.starts_with("_Z") || name.size() > kLongestMangledName) return text;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), free);
  return plain ? plain.get() : text;
}

std::string_view PlainCallName(std::string_view name) {
  for (size_t cut; (cut = name.rfind('_')) != std::string_view::npos;) {
    const std::string_view suffix = name.substr(cut + 1);
    const bool version = suffix.starts_with('v') && ParseNumber<uint32_t>(suffix.substr(1));
    if (!version && suffix != "ptsz" && suffix != "ptds") break;
    name = name.substr(0, cut);
  }
  return name;
}

CallKind KindOfCall(std::string_view name) {
  using enum CallKind;
  name = PlainCallName(name);
  for (const std::string_view prefix : {"cuda", "cu", "hipExt", "hip"}) {
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    break;
  }
  // The first prefix that fits decides.
  static constexpr std::pair<std::string_view, CallKind> kPrefixes[] = {
      {"LaunchKernel", kLaunch},
      {"LaunchCooperativeKernel", kLaunch},
      {"ModuleLaunchKernel", kLaunch},
      {"GraphLaunch", kGraphLaunch},
      {"Memcpy", kCopy},
      {"Memset", kMemset},
      {"Malloc", kAllocate},
      {"MemAlloc", kAllocate},
      {"HostAlloc", kAllocate},
      {"HostMalloc", kAllocate},
      {"MemHostAlloc", kAllocate},
      {"MemCreate", kAllocate},
      {"MemMap", kAllocate},
      {"MemSetAccess", kAllocate},
      {"HostRegister", kAllocate},
      {"MemHostRegister", kAllocate},
      {"Free", kFree},
      {"MemFree", kFree},
      {"HostFree", kFree},
      {"MemRelease", kFree},
      {"MemUnmap", kFree},
      {"HostUnregister", kFree},
      {"MemHostUnregister", kFree},
      {"ModuleLoad", kLoadModule},
      {"LibraryLoad", kLoadModule},
      {"LinkAdd", kLoadModule},
      {"LinkComplete", kLoadModule}};
  for (const auto& [prefix, kind] : kPrefixes) {
    if (name.starts_with(prefix)) return kind;
  }
  return name.ends_with("Synchronize") ? kSynchronize : kOther;
}

}  // namespace gputap
