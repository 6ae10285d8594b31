// A program here checks itself. test_self_checking.py says how it is built and run.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

inline int expectations = 0;

// On the host.
#define EXPECT(...)                                                  \
  do {                                                               \
    ++expectations;                                                  \
    if (!(__VA_ARGS__)) {                                            \
      std::printf("%s:%d: not so: %s\n", __FILE__, __LINE__,         \
                  #__VA_ARGS__);                                     \
      std::exit(1);                                                  \
    }                                                                \
  } while (false)
#define EXPECT_OK(...) EXPECT((__VA_ARGS__) == cudaSuccess)

// In a kernel, whose argument `failed` gets the last line that fails.
#define CHECK(...) atomicMax(failed, (__VA_ARGS__) ? 0 : __LINE__)

// Zeroed, for host and device, and never freed.
template <typename T>
T* managed(size_t count = 1) {
  T* memory = nullptr;
  EXPECT_OK(cudaMallocManaged(&memory, count * sizeof(T)));
  EXPECT_OK(cudaMemset(memory, 0, count * sizeof(T)));
  EXPECT_OK(cudaDeviceSynchronize());
  return memory;
}

// `main` ends with `return passed();`.
inline int passed() {
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_OK(cudaGetLastError());
  std::printf("%d expectations hold\n", expectations);
  return 0;
}
