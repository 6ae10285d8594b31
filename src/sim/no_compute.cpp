#include "sim/no_compute.h"

#include <cstring>

#include "sim/deciding.h"
#include "sim/host_memory.h"
#include "sim/host_views.h"
#include "sim/kernels.h"
#include "sim/made_up.h"
#include "sim/skipped_operators.h"
#include "sim/storage.h"

namespace uncuda::sim {
namespace {

using at::Tensor;
using c10::DispatchKey;

std::unique_ptr<torch::Library> host_gate;

// Every call passes BackendSelect, on any thread, just before its kernel.
void gate_host_tensors(
    const c10::OperatorHandle& op, c10::DispatchKeySet keys,
    c10::Stack* stack) {
  keys =
      keys & c10::DispatchKeySet(
                 c10::DispatchKeySet::FULL_AFTER, DispatchKey::BackendSelect);
  if (keys.highestBackendKey() == c10::BackendComponent::CPUBit) {
    compute_or_skip(op, keys.highestPriorityTypeId(), *stack);
  } else {
    op.redispatchBoxed(keys, stack);
  }
}

c10::Storage on_host(const c10::Storage& storage) {
  return storage.device_type() == kSim ? host_storage_for_reading(storage)
                                       : storage;
}

Tensor on_host(const Tensor& tensor) {
  return on_device(tensor) ? HostViews(tensor.device().index()).view(tensor)
                           : tensor;
}

}  // namespace

bool skips_work_on(std::initializer_list<Tensor> hosts) {
  return skips_computing && !is_deciding &&
         std::ranges::any_of(hosts, [](const Tensor& host) {
           return !is_small(host, values_of(host).trust);
         });
}

void forget(const Tensor& host) {
  const Deciding deciding;
  make_up(host);
}

void start_skipping() {
  host_gate = std::make_unique<torch::Library>(
      torch::Library::IMPL, "aten", DispatchKey::BackendSelect, "uncuda", 0);
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (op && name.name.starts_with("aten::") && computes_on_host(*op) &&
        !op->hasKernelForDispatchKey(DispatchKey::BackendSelect) &&
        Habits::of(*op).kind != Habits::kPassesOn) {
      host_gate->impl(
          c10::toString(name).c_str(),
          torch::CppFunction::makeFromBoxedFunction<gate_host_tensors>());
    }
  }
  release_host_cache();
  skips_computing = true;
}

void stop_skipping() {
  skips_computing = false;
  wrote_foreign_memory = false;
  host_gate.reset();
  clear_values();
}

// Nothing says which of the arguments are pointers, so each word is tried.
bool skips_launch(const void* arguments, std::size_t bytes) {
  if (!skips_computing) {
    return false;
  }
  std::vector<std::uintptr_t> words(bytes / sizeof(std::uintptr_t));
  std::memcpy(words.data(), arguments, words.size() * sizeof(std::uintptr_t));
  std::ranges::for_each(storages_holding(words), make_up_kernel_argument);
  return true;
}

void register_value_kernels() {
  static auto* const own =
      new torch::Library(torch::Library::FRAGMENT, "_uncuda", {}, "uncuda", 0);
  own->def("skips_computing() -> bool", []() -> bool {
    return skips_computing && !is_deciding;
  });
  own->def(
      "is_small(int count, ScalarType dtype) -> bool",
      [](std::int64_t count, at::ScalarType type) {
        return count <= largest_computed(Trust::kKnown, type);
      });
  own->def(
      "is_unknown(Storage storage) -> bool", [](const c10::Storage& storage) {
        return values_of(on_host(storage)).trust != Trust::kKnown;
      });
  own->def("distrust(Storage storage) -> ()", [](const c10::Storage& storage) {
    set_values(on_host(storage), {Trust::kUnknown});
  });
  own->def(
      "pass_to_skipped_kernel(Storage storage) -> ()",
      [](const c10::Storage& storage) {
        make_up_kernel_argument(on_host(storage));
      });
  own->def("wrote_foreign_memory(bool reset) -> bool", [](bool reset) -> bool {
    return reset ? wrote_foreign_memory.exchange(false)
                 : wrote_foreign_memory.load();
  });
  own->def("forget(Tensor tensor) -> ()", [](const Tensor& tensor) {
    forget(on_host(tensor));
  });
  own->def("with_values(Tensor host) -> Tensor", [](const Tensor& host) {
    const Deciding deciding;
    const bool is_huge =
        host.numel() > largest_computed(Trust::kKnown, at::kLong);
    return is_huge && !values_of(host).in_memory
               ? first_element(host).expand(host.sizes())
               : with_values(host);
  });
}

}  // namespace uncuda::sim
