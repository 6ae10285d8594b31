// torch's assertions in kernels would end the whole process. Ours throw.
#pragma once
#pragma GCC system_header

#include_next <c10/macros/Macros.h>

#ifdef __CUDACC__
#include <uncuda/kernels/runtime_state.h>

#undef CUDA_KERNEL_ASSERT
#undef CUDA_KERNEL_ASSERT_MSG
#define CUDA_KERNEL_ASSERT_MSG(condition, message)                  \
  if (!(condition)) {                                               \
    ::uncuda::kernels::fail_assertion(message, __FILE__, __LINE__); \
  }
#define CUDA_KERNEL_ASSERT(condition) \
  CUDA_KERNEL_ASSERT_MSG(condition, #condition)
#endif
