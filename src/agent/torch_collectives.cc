#include "agent/torch_collectives.h"

#include <dlfcn.h>

#include "agent/torch.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "frameworks/operator_arguments.h"

namespace gputap::agent {
namespace {

constexpr char kConstructor[] =
    "_ZN5torch19ParamCommsDebugInfoC1ESt5tupleIJNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcE"
    "EES7_EEiOS7_llN3c1010ScalarTypeESt6vectorIlSaIlEESE_iii";

// A name and a description. Like the vectors of sizes, it is passed by its address.
using Group = std::tuple<std::string, std::string>;

void OnConstruct(void* self, const Group* group, int rank, const std::string* name, int64_t input,
                 int64_t output, int8_t type, void* input_sizes, void* output_sizes, int first_rank,
                 int rank_stride, int group_size);
decltype(&OnConstruct) construct = nullptr;

// The keys are those of PyTorch's own traces.
void OnConstruct(void* self, const Group* group, int rank, const std::string* name, int64_t input,
                 int64_t output, int8_t type, void* input_sizes, void* output_sizes, int first_rank,
                 int rank_stride, int group_size) {
  Hook([&](Context& context) {
    if (*name == "wait" || *name == "init" || !IsOn(wire::kTorch)) return;
    JsonWriter json(false);
    json.BeginObject().Field("Collective name", *name);
    json.Field("In msg nelems", input).Field("Out msg nelems", output);
    json.Field("dtype", ElementTypeOf(type).in_traces).Field("Group size", group_size);
    json.Field("Process Group Name", std::get<0>(*group));
    json.Field("Process Group Description", std::get<1>(*group));
    json.Field("Global rank start", first_rank).Field("Global rank stride", rank_stride);
    DescribeNextOperator(context, context.Text(json.End().Take()));
  });
  construct(self, group, rank, name, input, output, type, input_sizes, output_sizes, first_rank,
            rank_stride, group_size);
}

}  // namespace

void HookTorchCollectives(const unwind::Module& module, Patches& patches) {
  if (BaseName(module.path) != "libtorch_cuda.so") return;
  if (!construct) {
    void* library = dlopen(module.path.c_str(), RTLD_NOLOAD | RTLD_LAZY);
    construct = reinterpret_cast<decltype(construct)>(dlsym(library, kConstructor));
  }
  if (!construct) return;
  patches.Redirect(module, [](const char* name) {
    return strcmp(name, kConstructor) == 0 ? reinterpret_cast<void*>(OnConstruct) : nullptr;
  });
}

}  // namespace gputap::agent
