#pragma once

#include <ATen/Context.h>
#include <ATen/core/Generator.h>
#include <ATen/core/TensorBase.h>
#include <ATen/cuda/PhiloxCudaState.h>

#include <memory>
#include <utility>

namespace at {

// A view of one of the virtual GPU's generators, whose state is a seed and an
// offset, as CUDA's is. It must have no data of its own.
struct CUDAGeneratorImpl : c10::GeneratorImpl {
  CUDAGeneratorImpl() = delete;

  static c10::DeviceType device_type() {
    return c10::kPrivateUse1;
  }

  std::shared_ptr<CUDAGeneratorImpl> clone() const {
    const auto copy = GeneratorImpl::clone();
    return {static_cast<CUDAGeneratorImpl*>(copy.get()), [copy](void*) {}};
  }

  uint64_t philox_offset_per_thread() const {
    return get_offset();
  }
  void set_philox_offset_per_thread(uint64_t offset) {
    set_offset(offset);
  }

  // Reserves `increment` numbers for each thread. The caller holds `mutex_`.
  std::pair<uint64_t, uint64_t> philox_engine_inputs(uint64_t increment) {
    const uint64_t offset = get_offset();
    set_offset(offset + (increment + 3) / 4 * 4);
    return {current_seed(), offset};
  }
  PhiloxCudaState philox_cuda_state(uint64_t increment) {
    const auto [seed, offset] = philox_engine_inputs(increment);
    return {seed, offset};
  }
};

namespace cuda::detail {
inline namespace virtual_generator {

inline const Generator& getDefaultCUDAGenerator(DeviceIndex device = -1) {
  return globalContext().defaultGenerator({c10::kPrivateUse1, device});
}

inline Generator createCUDAGenerator(DeviceIndex device = -1) {
  return at::detail::getPrivateUse1Hooks().getNewGenerator(
      getDefaultCUDAGenerator(device).device().index());
}

}  // namespace virtual_generator
}  // namespace cuda::detail
}  // namespace at
