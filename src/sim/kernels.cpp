#include "sim/kernels.h"

#include <c10/util/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <map>

#include "sim/host_kernel.h"

namespace uncuda::sim {
namespace {

using c10::DispatchKey;

struct Layout {
  DispatchKey device;
  DispatchKey host;
};

constexpr std::array<Layout, 5> kLayouts{{
    {DispatchKey::PrivateUse1, DispatchKey::CPU},
    {DispatchKey::SparsePrivateUse1, DispatchKey::SparseCPU},
    {DispatchKey::SparseCsrPrivateUse1, DispatchKey::SparseCsrCPU},
    {DispatchKey::QuantizedPrivateUse1, DispatchKey::QuantizedCPU},
    {DispatchKey::NestedTensorPrivateUse1, DispatchKey::NestedTensorCPU},
}};

// torch's own operators are never unregistered, so their traits can be kept.
Traits traits_of(const c10::OperatorHandle& op) {
  const c10::FunctionSchema& schema = op.schema();
  thread_local ska::flat_hash_map<const c10::FunctionSchema*, Traits> known;
  if (const auto found = known.find(&schema); found != known.end()) {
    return found->second;
  }
  const Traits traits = Traits::of(op);
  if (!traits.name.empty()) {
    known.emplace(&schema, traits);
  }
  return traits;
}

class HostKernel final : public c10::OperatorKernel {
 public:
  explicit HostKernel(DispatchKey host_key) : host_key_(host_key) {}

  void operator()(
      const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
      c10::Stack* stack) const {
    run_on_host(op, traits_of(op), host_key_, *stack);
  }

 private:
  DispatchKey host_key_;
};

torch::CppFunction host_kernel(DispatchKey host_key) {
  return torch::CppFunction::makeFromBoxedFunctor(
      std::make_unique<HostKernel>(host_key));
}

bool has_composite_kernel(const c10::OperatorHandle& op) {
  return std::ranges::any_of(
      std::array{
          DispatchKey::CompositeImplicitAutograd,
          DispatchKey::CompositeImplicitAutogradNestedTensor,
          DispatchKey::CompositeExplicitAutograd,
          DispatchKey::CompositeExplicitAutogradNonFunctional},
      [&](DispatchKey key) { return op.hasKernelForDispatchKey(key); });
}

// These have one kernel for all devices, which would look for a vendor's own,
// or is faster over host tensors.
bool runs_whole_on_host(const c10::OperatorName& op) {
  return op.name == "aten::copy_" || op.name == "aten::convolution" ||
         op.name == "aten::_convolution" ||
         op.name == "aten::convolution_backward" ||
         op.name.starts_with("aten::_foreach_");
}

}  // namespace

torch::Library& library_for(DispatchKey key, const std::string& name) {
  static auto* const libraries =
      new std::map<std::pair<DispatchKey, std::string>, torch::Library>;
  return libraries
      ->try_emplace({key, name}, torch::Library::IMPL, name, key, "uncuda", 0)
      .first->second;
}

bool computes_on_host(const c10::OperatorHandle& op) {
  return op.hasKernelForDispatchKey(DispatchKey::CPU) ||
         (runs_whole_on_host(op.operator_name()) &&
          !op.hasKernelForDispatchKey(DispatchKey::CompositeImplicitAutograd));
}

void register_host_kernel(const std::string& name) {
  library_for(DispatchKey::PrivateUse1, name.substr(0, name.find("::")))
      .impl(name.c_str(), host_kernel(DispatchKey::CPU));
}

void register_host_kernels() {
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const Layout& layout : kLayouts) {
    library_for(layout.device, "_").fallback(host_kernel(layout.host));
  }
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::")) {
      continue;
    }
    for (const Layout& layout : kLayouts) {
      const bool wanted = layout.host == DispatchKey::CPU
                              ? computes_on_host(*op)
                              : op->hasKernelForDispatchKey(layout.host);
      if (!wanted || op->hasKernelForDispatchKey(layout.device)) {
        continue;
      }
      const std::string full_name = c10::toString(name);
      const bool is_plain = layout.host == DispatchKey::CPU &&
                            register_plain_kernel(*op, full_name);
      // The fallback serves the rest, but would lose to a composite kernel.
      if (!is_plain && has_composite_kernel(*op)) {
        library_for(layout.device)
            .impl(full_name.c_str(), host_kernel(layout.host));
      }
    }
  }
}

}  // namespace uncuda::sim
