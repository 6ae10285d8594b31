// Asynchronous copies, each of which has ended when its call returns.
#pragma once

#include "cuda_awbarrier_primitives.h"

inline __device__ void __pipeline_memcpy_async(
    void* to, const void* from, size_t bytes, size_t zeros = 0) {
  uncuda::ptx::copy(to, from, bytes, bytes - zeros);
}
inline __device__ void __pipeline_commit() {}
inline __device__ void __pipeline_wait_prior(size_t) {}
inline __device__ void __pipeline_arrive_on(__mbarrier_t*) {}
