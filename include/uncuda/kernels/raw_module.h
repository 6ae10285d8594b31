// Lists the kernels and variables of a source that has no host code, so that
// Python can use them by name. It compiles as C++17.
#pragma once

#include <cuda_runtime.h>

#include <cstring>
#include <type_traits>
#include <utility>

namespace uncuda::kernels::raw {

// `Symbol` in _cuda_source/raw_module.py has the same layout.
struct Symbol {
  const char* name;
  void* address;
  // Null for a variable. `shape` has the grid and then the block.
  void (*launch)(
      void* kernel, const dim3* shape, size_t shared_bytes, void* stream,
      void** arguments, bool is_cooperative);
  // The size of each parameter, and then 0.
  const size_t* sizes;
};

// A reference is given as an address.
template <typename Parameter>
using Passed = std::conditional_t<
    std::is_reference_v<Parameter>, std::remove_reference_t<Parameter>*,
    Parameter>;

template <typename Parameter>
Parameter argument(void* bytes) {
  auto& passed = *static_cast<Passed<Parameter>*>(bytes);
  if constexpr (std::is_reference_v<Parameter>) {
    return static_cast<Parameter>(*passed);
  } else {
    return passed;
  }
}

template <typename... Parameters, size_t... kAt>
void call(
    void (*kernel)(Parameters...), [[maybe_unused]] void** arguments,
    std::index_sequence<kAt...>) {
  kernel(argument<Parameters>(arguments[kAt])...);
}

template <typename... Parameters>
void launch(
    void* kernel, const dim3* shape, size_t shared_bytes, void* stream,
    void** arguments, bool is_cooperative) {
  const auto typed = reinterpret_cast<void (*)(Parameters...)>(kernel);
  // CuPy's attribute for this is only a hint here.
  if (shared_bytes > 48 << 10) {
    cudaFuncSetAttribute(
        static_cast<const void*>(kernel),
        cudaFuncAttributeMaxDynamicSharedMemorySize,
        static_cast<int>(shared_bytes));
  }
  // The runtime's calls take no kernel that has a reference.
  if constexpr (!(std::is_reference_v<Parameters> || ...)) {
    if (is_cooperative) {
      cudaLaunchCooperativeKernel(
          typed, shape[0], shape[1], arguments, shared_bytes,
          static_cast<cudaStream_t>(stream));
      return;
    }
  }
  uncuda_push_configuration(shape[0], shape[1], shared_bytes, stream);
  call(typed, arguments, std::index_sequence_for<Parameters...>());
}

template <typename... Parameters>
Symbol kernel(const char* name, void (*address)(Parameters...)) {
  static constexpr size_t kSizes[] = {sizeof(Passed<Parameters>)..., 0};
  return {
      name, reinterpret_cast<void*>(address), launch<Parameters...>, kSizes};
}

inline Symbol variable(const char* name, const volatile void* address) {
  return {name, const_cast<void*>(address), nullptr, nullptr};
}

// Takes this thread's error. Null if there is none.
extern "C" const char* uncuda_raw_error(const char** details) {
  const cudaError_t error = cudaGetLastError();
  *details = error_details(error);
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

extern "C" LaunchFilter* uncuda_raw_launch_filter() {
  return &launch_filter();
}

}  // namespace uncuda::kernels::raw
