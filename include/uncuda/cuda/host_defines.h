// CUDA's qualifiers. Host and device are one, so most mean nothing.
#pragma once

// The translator looks for these two.
#ifdef __CUDACC__
#define __global__ __global__
#define __shared__ __shared__
#else
#define __global__
#define __shared__
#endif

#define __host__
#define __device__
#define __constant__
#define __managed__
#define __grid_constant__
#define __launch_bounds__(...)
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
