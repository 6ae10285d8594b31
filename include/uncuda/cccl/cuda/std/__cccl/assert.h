// CCCL's checks fail as `assert` does. Under NDEBUG it would declare the C
// library's function again, for both sides, which clang takes for a clash.
#pragma once

#if defined(__CUDA__) && defined(NDEBUG)
#define __assert_fail uncuda_unused_assert_fail
#include_next <cuda/std/__cccl/assert.h>
#undef __assert_fail
#else
#include_next <cuda/std/__cccl/assert.h>
#endif

#ifdef __CUDA__
#undef _CCCL_ASSERT_IMPL_HOST
#undef _CCCL_ASSERT_IMPL_DEVICE
#define _CCCL_ASSERT_IMPL_HOST(condition, message)                   \
  (static_cast<bool>(condition) ? void()                             \
                                : ::uncuda::kernels::fail_assertion( \
                                      message, __FILE__, __LINE__, __func__))
#define _CCCL_ASSERT_IMPL_DEVICE _CCCL_ASSERT_IMPL_HOST
#endif
