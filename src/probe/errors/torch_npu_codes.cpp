// torch_npu's ERRmmccc: two digits for the module, and three for the fault.
#include "probe/errors/codes.h"

namespace uncuda::probe::errors {
namespace {

struct Module {
  const char* digits;
  const char* name;
};

constexpr Module kModules[] = {
    {"00", "torch_npu's core"},
    {"01", "an operator"},
    {"02", "distributed communication"},
    {"03", "graph mode"},
    {"04", "the profiler"},
    {"99", "an unknown module"}};

struct Fault {
  const char* digits;
  const char* meaning;
  Advice advice;
};

constexpr Advice kArgument{
    "the call was given something that the NPU does not take",
    "read the message before this code, and check shapes, types and devices"};
constexpr Advice kLayerBelow{
    "this code only says which layer failed",
    "look up the error code that is printed before it"};
constexpr Advice kGeneral{
    "this code gives only the kind of fault",
    "read the message before it, and run `uncuda doctor --full`"};

constexpr Fault kFaults[] = {
    {"001", "a bad parameter", kArgument},
    {"002", "a bad type", kArgument},
    {"003", "a bad value", kArgument},
    {"004", "a bad pointer", kGeneral},
    {"005", "an internal fault", kGeneral},
    {"006",
     "a memory fault",
     {"usually the NPU's memory is full",
      "use a smaller batch, and see `npu-smi info`"}},
    {"007",
     "an unsupported feature",
     {"this torch_npu or chip lacks it",
      "avoid the feature, or try a newer torch_npu and CANN"}},
    {"008", "a missing resource", kGeneral},
    {"009", "an unavailable resource", kGeneral},
    {"010", "a failed system call", kGeneral},
    {"011",
     "a time-out",
     {"a task or another rank did not finish",
      "look for an earlier error on every rank"}},
    {"012",
     "a lack of permission",
     {"this user may not use a file or device",
      "check the owner and mode of the path in the message"}},
    {"100", "a failed AscendCL call", kLayerBelow},
    {"200", "a failed HCCL call", kLayerBelow},
    {"300", "a failed graph engine call", kLayerBelow},
    {"999",
     "an uncaught exception of the application",
     {"the exception came from outside torch_npu, and says nothing of the NPU "
      "or its driver",
      "read the traceback above this code"}},
};

}  // namespace

void add_torch_npu_codes(std::vector<Code>& codes) {
  for (const Module& module : kModules) {
    for (const Fault& fault : kFaults) {
      const std::string digits = std::string(module.digits) + fault.digits;
      const std::string place =
          digits == "99999" ? "" : std::string(" in ") + module.name;
      codes.push_back(
          {&kTorchNpu, std::stoi(digits), "ERR" + digits, fault.meaning + place,
           fault.advice.cause, fault.advice.fix});
    }
  }
}

}  // namespace uncuda::probe::errors
