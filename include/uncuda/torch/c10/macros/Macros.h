// torch's assertions in kernels would end the process. Ours end the launch.
#pragma once
#pragma GCC system_header

#include_next <c10/macros/Macros.h>

#ifdef __CUDACC__
#include <uncuda/kernels/runtime_state.h>

// nvcc's own. Loops.cuh asserts it, and any lambda will do here.
#ifndef __nv_is_extended_host_device_lambda_closure_type
#define __nv_is_extended_host_device_lambda_closure_type(type) true
#endif

#undef CUDA_KERNEL_ASSERT
#undef CUDA_KERNEL_ASSERT_MSG
#undef CUDA_KERNEL_ASSERT_PRINTF
#define CUDA_KERNEL_ASSERT_MSG(condition, message)         \
  if (!(condition)) {                                      \
    ::uncuda::kernels::fail_assertion(                     \
        message, __FILE__, __LINE__, __PRETTY_FUNCTION__); \
  }
#define CUDA_KERNEL_ASSERT_PRINTF(condition, format, ...) \
  if (!(condition)) {                                     \
    printf(format "\n", ##__VA_ARGS__);                   \
    CUDA_KERNEL_ASSERT_MSG(false, #condition)             \
  }
#define CUDA_KERNEL_ASSERT(condition) \
  CUDA_KERNEL_ASSERT_MSG(condition, #condition)
#endif
