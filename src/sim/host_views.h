// Turns device tensors into CPU tensors and back, without copying.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/util/SmallVector.h>

#include <memory>

#include "sim/devices.h"
#include "sim/host_memory.h"

namespace uncuda::sim {

inline constexpr c10::DispatchKeySet kAboveKernels =
    c10::autograd_dispatch_keyset_with_ADInplaceOrView |
    c10::DispatchKeySet(c10::DispatchKey::AutocastCPU);

inline bool on_device(const at::Tensor& tensor) {
  return tensor.defined() && tensor.device().type() == kSim;
}

// A CPU view for reading a dense device tensor. It is made once and kept with
// the storage, so it is null for a tensor of another shape than the first.
const at::Tensor* lasting_view(const at::Tensor& tensor);

// The views of one kernel call. While it exists, operators run as plain CPU
// kernels: below autograd and autocast, with their memory from DeviceWork.
class HostViews {
 public:
  explicit HostViews(c10::DeviceIndex device, bool has_large_scratch = false);
  // Keeps storages valid if the kernel moved their memory and then failed.
  ~HostViews();
  HostViews(const HostViews&) = delete;
  HostViews& operator=(const HostViews&) = delete;

  // A host tensor or storage comes back as it is.
  at::Tensor view(const at::Tensor& tensor);
  c10::Storage view(const c10::Storage& storage);

  // Cheaper, but the result may be shared and must not be changed in any way.
  at::Tensor view_for_reading(const at::Tensor& tensor);

  // Gives `tensor` the shape and storage that the kernel gave its view.
  void carry_back(const at::Tensor& tensor, const at::Tensor& view);

  // Puts a kernel's result on the device. One that aliases an argument's view
  // aliases that argument.
  at::Tensor adopt(at::Tensor result);

 private:
  struct Twins {
    // Null for an argument that was on the host to begin with.
    c10::Storage device;
    c10::Storage host;
  };

  const Twins* find(const c10::Storage& host) const;
  c10::Storage adopt(const c10::Storage& host);

  c10::DeviceIndex device_;
  std::shared_ptr<void> span_;
  DeviceWork work_;
  c10::impl::ExcludeDispatchKeyGuard plain_kernels_;
  c10::SmallVector<Twins, 6> twins_;
};

}  // namespace uncuda::sim
