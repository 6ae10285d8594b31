// What the translator wraps around kernels and launches, for a compiler that
// knows no CUDA. They are templates so that a kernel's body is compiled into
// them. It compiles as C++17.
#pragma once

#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/runtime_state.h>

#include <type_traits>

namespace uncuda::kernels {

// `k<<<configuration>>>(arguments)` becomes
// `Configured(configuration).after((k(arguments), 0))`, which is evaluated in
// CUDA's order.
struct Configured {
  Configured(
      dim3 grid, dim3 block, std::size_t shared_bytes = 0,
      const void* stream = nullptr) {
    uncuda_push_configuration(grid, block, shared_bytes, stream);
  }

  void after(int /*call*/) const {}
};

// `run_fibers` for `thread(threadIdx)`. Until one waits, it is a plain loop.
template <typename Call>
void for_each_thread(const Call& thread) {
  const bool& has_waited = begin_fibers(
      [](const void* it) { (*static_cast<const Call*>(it))(::threadIdx); },
      &thread);
  const dim3 size = ::blockDim;
  // Or GCC would look for the thread-local variable anew at each turn.
  uint3* volatile const found = &::threadIdx;
  uint3& current = *found;
  for (unsigned z = 0; z < size.z && !has_waited; ++z) {
    for (unsigned y = 0; y < size.y && !has_waited; ++y) {
      current = {0, y, z};
      for (unsigned x = 0; x < size.x && !has_waited; ++x) {
        current.x = x;
        thread(uint3{x, y, z});
      }
    }
  }
  end_fibers();
}

// A `Thread` is called with threadIdx, blockIdx, blockDim and gridDim.

// Keeps `threadIdx` current, and lets threads wait for each other.
template <typename Thread>
__attribute__((noinline)) void run_as_threads(
    const void* closure, Block first, unsigned count) {
  const Thread& thread = *static_cast<const Thread*>(closure);
  ::blockDim = first.size;
  ::gridDim = first.grid;
  for (; count != 0; --count, ++first.index.x) {
    ::blockIdx = first.index;
    for_each_thread([&thread, first](uint3 index) {
      thread(index, first.index, first.size, first.grid);
    });
  }
}

// For threads that only need to be called. The compiler can vectorise it.
template <typename Thread>
__attribute__((flatten)) void run_as_loop(
    const void* closure, Block first, unsigned count) {
  // The remainders below change nothing, but prove that a thread's index in the
  // grid does not wrap around. Only then is the loop vectorised.
  constexpr unsigned kNearBlocks = 1U << 20;
  const auto bounded = [](unsigned size, unsigned limit) {
    return ((size - 1) % limit) + 1;
  };
  const dim3 size{
      bounded(first.size.x, 1024), bounded(first.size.y, 1024),
      bounded(first.size.z, 64)};
  // A copy, which the kernel's stores cannot be feared to change.
  const Thread thread = *static_cast<const Thread*>(closure);
  ::blockDim = first.size;
  ::gridDim = first.grid;
  for (; count != 0 && first.index.x < kNearBlocks; --count, ++first.index.x) {
    ::blockIdx = first.index;
    const uint3 block{
        first.index.x % kNearBlocks, first.index.y % 65536,
        first.index.z % 65536};
    for (unsigned z = 0; z < size.z; ++z) {
      for (unsigned y = 0; y < size.y; ++y) {
        // Threads that depend on each other with no barrier race on a GPU too.
#ifndef __clang__
#pragma GCC ivdep
#endif
        for (int x = 0; x < static_cast<int>(size.x); ++x) {
          thread(
              uint3{static_cast<unsigned>(x), y, z}, block, size, first.grid);
        }
      }
    }
  }
  run_as_threads<Thread>(closure, first, count);
}

// What a call of a kernel does is one of these.
template <typename Thread>
void launch_as_threads(const char* name, const Thread& thread) {
  launch_configured(
      name, run_as_threads<Thread>, nullptr, &thread, sizeof thread);
}
template <typename Thread>
void launch_as_loop(const char* name, const Thread& thread) {
  launch_configured(
      name, run_as_loop<Thread>, run_as_threads<Thread>, &thread,
      sizeof thread);
}

// For code that counts on a warp's moving in step, and that the host may call.
inline void keep_step(int site) {
  if (is_in_kernel()) {
    converge(site);
  }
}

// For a store to a volatile array: the rest of the warp reads first.
template <typename T>
std::remove_cv_t<T> after_all_read(int site, T value) {
  keep_step(site);
  return value;
}

// Initialises the reference that `extern __shared__ T name[]` becomes.
struct DynamicShared {
  template <typename Array>
  operator Array&() const {
    return *static_cast<Array*>(dynamic_shared_memory());
  }
};

}  // namespace uncuda::kernels
