#include "sim/observation.h"

#include <ATen/record_function.h>

#include <string_view>

#include "sim/devices.h"
#include "sim/gpu_memory.h"
#include "sim/storage.h"

namespace uncuda::sim {
namespace {

// Sharded training frees a whole gradient within the backward pass, so this is
// the only moment at which it can be recognised. Unlike a hook on each
// parameter, it leaves no trace in the program's objects.
std::unique_ptr<at::ObserverContext> before_backward_node(
    const at::RecordFunction& node) {
  const MemoryObserver* observer = memory_observer();
  if (observer != nullptr &&
      std::string_view(node.name()).ends_with("::AccumulateGrad")) {
    for (const c10::IValue& input : node.inputs()) {
      if (input.isTensor()) {
        observer->reaches_leaf(
            block_of(*input.toTensor().unsafeGetTensorImpl()));
      }
    }
  }
  return nullptr;
}

}  // namespace

void observe(const MemoryObserver* observer) {
  [[maybe_unused]] static const auto once = at::addGlobalCallback(
      at::RecordFunctionCallback(before_backward_node)
          .needsInputs(true)
          .scopes({at::RecordScope::BACKWARD_FUNCTION}));
  set_memory_observer(observer);
}

BlockId block_of(const c10::TensorImpl& tensor) {
  const c10::Storage& storage = tensor.unsafe_storage();
  return storage && storage.device_type() == kSim ? block_of(storage) : 0;
}

}  // namespace uncuda::sim
