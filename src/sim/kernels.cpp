#include "sim/kernels.h"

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

class HostKernel final : public c10::OperatorKernel {
 public:
  // Without traits it serves any operator, and works them out at each call.
  HostKernel(DispatchKey host_key, std::optional<Traits> traits)
      : host_key_(host_key), traits_(traits) {}

  void operator()(
      const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
      c10::Stack* stack) const {
    run_on_host(
        op, traits_ ? *traits_ : Traits::of(op.schema()), host_key_, *stack);
  }

 private:
  DispatchKey host_key_;
  std::optional<Traits> traits_;
};

torch::CppFunction host_kernel(
    DispatchKey host_key, std::optional<Traits> traits) {
  return torch::CppFunction::makeFromBoxedFunctor(
      std::make_unique<HostKernel>(host_key, traits));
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

void register_host_kernels() {
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const Layout& layout : kLayouts) {
    library_for(layout.device, "_").fallback(host_kernel(layout.host, {}));
  }
  // The fallback alone would lose to torch's composite kernels.
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto op = dispatcher.findSchema(name);
    if (!op || !name.name.starts_with("aten::")) {
      continue;
    }
    for (const Layout& layout : kLayouts) {
      const bool wanted =
          op->hasKernelForDispatchKey(layout.host) ||
          (layout.host == DispatchKey::CPU && runs_whole_on_host(name) &&
           !op->hasKernelForDispatchKey(
               DispatchKey::CompositeImplicitAutograd));
      if (wanted && !op->hasKernelForDispatchKey(layout.device)) {
        const std::string overload =
            name.overload_name.empty() ? "" : "." + name.overload_name;
        library_for(layout.device)
            .impl(
                (name.name + overload).c_str(),
                host_kernel(layout.host, Traits::of(op->schema())));
      }
    }
  }
}

}  // namespace uncuda::sim
