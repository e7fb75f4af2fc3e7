#include "frameworks/triton_sources.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  for (const auto& [name, module] : gputap::ReadTritonSource(text).imports)
    gputap::PossibleFilesOfModule(module, text);
  return 0;
}
