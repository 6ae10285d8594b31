// CUDA's qualifiers. Only clang, in CUDA mode, tells host code from device
// code.
#pragma once

// The translator looks for these two. For clang, the driver defines them once
// it has.
#ifdef __CUDACC__
#define __global__ __global__
#define __shared__ __shared__
#else
#define __global__
#define __shared__
#endif

#ifdef __CUDA__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
// Functions between these two can be called from host and device code.
#define UNCUDA_BEGIN_BOTH_SIDES _Pragma("clang force_cuda_host_device begin")
#define UNCUDA_END_BOTH_SIDES _Pragma("clang force_cuda_host_device end")
#else
#define __host__
#ifdef __CUDACC__
// The translator looks for this too.
#define __device__ __device__
#else
#define __device__
#endif
#define __constant__ __device__
#define __managed__ __device__
#define UNCUDA_BEGIN_BOTH_SIDES
#define UNCUDA_END_BOTH_SIDES
#endif

#define __grid_constant__
#if defined(__CUDA__) && defined(__CUDA_ARCH__)
#define __launch_bounds__(...) \
  __attribute__((annotate("uncuda.bounds", __VA_ARGS__)))
#else
#define __launch_bounds__(...)
#endif
// What would tell clusters from plain blocks is refused.
#define __cluster_dims__(...)
#define __maxnreg__(count)
#define __forceinline__ __inline__
#define __inline_hint__
// Empty, because the standard library uses this name inside attributes.
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#ifndef __clang__
#define __builtin_assume(condition) static_cast<void>(0)
#endif
#define CUDARTAPI
#define CUDART_CB
