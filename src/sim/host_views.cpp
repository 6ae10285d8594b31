#include "sim/host_views.h"

#include <ATen/SparseCsrTensorImpl.h>
#include <ATen/SparseTensorImpl.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>
#include <exception>

#include "sim/kernel_span.h"
#include "sim/storage.h"

namespace uncuda::sim {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;

constexpr DispatchKeySet kLazyBits(
    {DispatchKey::Conjugate, DispatchKey::Negative, DispatchKey::ZeroTensor});

bool is_compressed(const at::Tensor& tensor) {
  return tensor.key_set().has_any(DispatchKeySet(DispatchKey::SparseCsr));
}

bool is_sparse(const at::Tensor& tensor) {
  return tensor.is_sparse() || is_compressed(tensor);
}

template <typename Impl>
Impl& impl_of(const at::Tensor& tensor) {
  return *static_cast<Impl*>(tensor.unsafeGetTensorImpl());
}

// Makes `to` hold the index and value tensors of `from`, each converted.
template <typename Convert>
void copy_members(
    const at::Tensor& from, const at::Tensor& to, Convert convert) {
  if (from.is_sparse()) {
    const auto& source = impl_of<at::SparseTensorImpl>(from);
    auto& target = impl_of<at::SparseTensorImpl>(to);
    target.raw_resize_(source.sparse_dim(), source.dense_dim(), from.sizes());
    target.set_indices_and_values_unsafe(
        convert(source.indices()), convert(source.values()));
    target.set_coalesced(source.coalesced());
    return;
  }
  const auto& source = impl_of<at::SparseCsrTensorImpl>(from);
  auto& target = impl_of<at::SparseCsrTensorImpl>(to);
  target.set_layout(from.layout());
  target.set_member_tensors(
      convert(source.compressed_indices()), convert(source.plain_indices()),
      convert(source.values()), from.sizes());
}

template <typename Convert>
at::Tensor sparse_on(
    c10::Device device, const at::Tensor& from, Convert convert) {
  const c10::DeviceGuard guard(device);
  const DispatchKeySet keys(
      c10::computeDispatchKey(from.scalar_type(), from.layout(), device));
  const at::Tensor to =
      from.is_sparse()
          ? at::detail::make_tensor<at::SparseTensorImpl>(keys, from.dtype())
          : at::detail::make_tensor<at::SparseCsrTensorImpl>(
                keys, device, from.layout(), from.dtype());
  copy_members(from, to, convert);
  return to;
}

// Faster than the call to memcmp that == makes, for so few.
bool same_numbers(c10::IntArrayRef a, c10::IntArrayRef b) {
  return std::ranges::equal(a, b, [](auto x, auto y) { return x == y; });
}

void move_to(c10::TensorImpl& impl, c10::Storage storage) {
  impl._change_backend_component_keys(storage.device());
  impl.set_storage_keep_dtype(std::move(storage));
}

// The same shape and type, over another storage.
at::Tensor alias_on(const at::Tensor& tensor, c10::Storage storage) {
  if (tensor.is_quantized() || tensor.is_nested()) {
    auto impl = tensor.unsafeGetTensorImpl()->shallow_copy_and_detach(0, true);
    move_to(*impl, std::move(storage));
    return at::Tensor(std::move(impl));
  }
  const DispatchKeySet backend(
      storage.device_type() == kSim ? DispatchKey::PrivateUse1
                                    : DispatchKey::CPU);
  auto impl = c10::make_intrusive<c10::TensorImpl>(
      std::move(storage), backend | (tensor.key_set() & kLazyBits),
      tensor.dtype());
  impl->set_sizes_and_strides(
      tensor.sizes(), tensor.strides(), tensor.storage_offset());
  return at::Tensor(std::move(impl));
}

}  // namespace

const at::Tensor* lasting_view(const at::Tensor& tensor) {
  const auto& impl = impl_of<c10::TensorImpl>(tensor);
  ViewSlot* slot = impl.key_set().has_any(kLazyBits)
                       ? nullptr
                       : view_slot(impl.unsafe_storage());
  if (slot == nullptr) {
    return nullptr;
  }
  auto state = slot->state.load(std::memory_order_acquire);
  if (state == ViewSlot::kEmpty &&
      slot->state.compare_exchange_strong(state, ViewSlot::kBeingSet)) {
    slot->view = alias_on(tensor, host_storage(tensor.storage()));
    slot->state.store(ViewSlot::kSet, std::memory_order_release);
    return &slot->view;
  }
  if (state != ViewSlot::kSet) {
    return nullptr;
  }
  const auto& view = impl_of<c10::TensorImpl>(slot->view);
  const bool same = view.dtype() == impl.dtype() &&
                    view.storage_offset() == impl.storage_offset() &&
                    same_numbers(view.sizes(), impl.sizes()) &&
                    same_numbers(view.strides(), impl.strides());
  return same ? &slot->view : nullptr;
}

HostViews::HostViews(c10::DeviceIndex device, bool has_large_scratch)
    : device_(device),
      span_(kernel_span(device)),
      work_({device, has_large_scratch}),
      plain_kernels_(kAboveKernels) {}

HostViews::~HostViews() {
  for (const auto& [device, host] : twins_) {
    if (device && device.data() != host.data() && host.resizable()) {
      try {
        follow_host(device, host);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // The storage is valid at its old size, and an error is on its way.
      }
    }
  }
}

c10::Storage HostViews::view(const c10::Storage& storage) {
  if (storage.device_type() != kSim) {
    twins_.push_back({{}, storage});
    return storage;
  }
  twins_.push_back({storage, host_storage(storage)});
  return twins_.back().host;
}

at::Tensor HostViews::view(const at::Tensor& tensor) {
  if (!on_device(tensor)) {
    if (tensor.defined() && tensor.has_storage()) {
      view(tensor.storage());
    }
    return tensor;
  }
  if (is_sparse(tensor)) {
    return sparse_on(at::kCPU, tensor, [&](const at::Tensor& member) {
      return view(member);
    });
  }
  return alias_on(tensor, view(tensor.storage()));
}

at::Tensor HostViews::view_for_reading(const at::Tensor& tensor) {
  const bool dense =
      on_device(tensor) && tensor.key_set().has(DispatchKey::PrivateUse1);
  if (!dense) {
    return view(tensor);
  }
  const at::Tensor* lasting = lasting_view(tensor);
  if (lasting == nullptr) {
    const c10::Storage& storage = tensor.storage();
    twins_.push_back({storage, host_storage_for_reading(storage)});
    return alias_on(tensor, twins_.back().host);
  }
  twins_.push_back({tensor.storage(), lasting->storage()});
  return *lasting;
}

const HostViews::Twins* HostViews::find(const c10::Storage& host) const {
  for (const Twins& twins : twins_) {
    if (twins.host.is_alias_of(host)) {
      return &twins;
    }
  }
  return nullptr;
}

c10::Storage HostViews::adopt(const c10::Storage& host) {
  if (const Twins* known = find(host)) {
    TORCH_CHECK(
        known->device,
        "Attempted to set the storage of a tensor on device \"cuda\" to a "
        "storage on different device \"cpu\". The devices must match.");
    follow_host(known->device, host);
    return known->device;
  }
  twins_.push_back({adopt_storage(host, device_), host});
  return twins_.back().device;
}

void HostViews::carry_back(const at::Tensor& tensor, const at::Tensor& view) {
  if (is_sparse(tensor)) {
    auto& impl = impl_of<c10::TensorImpl>(tensor);
    const bool allowed = impl.allow_tensor_metadata_change();
    impl.set_allow_tensor_metadata_change(true);
    copy_members(
        view, tensor, [&](const at::Tensor& member) { return adopt(member); });
    impl.set_allow_tensor_metadata_change(allowed);
    return;
  }
  auto& impl = impl_of<c10::TensorImpl>(tensor);
  if (c10::Storage storage = adopt(view.storage());
      !storage.is_alias_of(tensor.storage())) {
    TORCH_CHECK(
        storage.device() == tensor.device(),
        "Attempted to set the storage of a tensor to a storage on a different "
        "device. The devices must match.");
    impl.set_storage_keep_dtype(std::move(storage));
  }
  if (!tensor.is_nested() &&
      (tensor.sizes() != view.sizes() || tensor.strides() != view.strides() ||
       tensor.storage_offset() != view.storage_offset())) {
    impl.set_sizes_and_strides(
        view.sizes(), view.strides(), view.storage_offset());
  }
}

at::Tensor HostViews::adopt(at::Tensor result) {
  if (!result.defined() || !result.is_cpu() || result.is_mkldnn()) {
    return result;
  }
  if (is_sparse(result)) {
    return sparse_on({kSim, device_}, result, [&](const at::Tensor& member) {
      return adopt(member);
    });
  }
  auto& fresh = impl_of<c10::TensorImpl>(result);
  if (result.use_count() == 1 && fresh.unsafe_storage().use_count() == 1 &&
      fresh.autograd_meta() == nullptr) {
    move_to(fresh, adopt_storage(fresh.unsafe_storage(), device_));
    return result;
  }
  if (const Twins* known = find(result.storage()); known && !known->device) {
    result = result.clone();
  }
  return alias_on(result, adopt(result.storage()));
}

}  // namespace uncuda::sim
