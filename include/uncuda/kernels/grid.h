// The loops that the translator wraps around a kernel's body. They are
// templates so that the body is compiled into them. It compiles as C++17.
#pragma once

#include <uncuda/kernels/engine.h>

#include <memory>
#include <type_traits>

namespace uncuda::kernels {

inline constexpr unsigned kNearBlocks = 1U << 20;

// Changes nothing, but proves to the compiler that a thread's index in the grid
// does not wrap around. Only then does it vectorise a loop.
inline Block with_known_bounds(const Block& block) {
  const auto bounded = [](unsigned size, unsigned limit) {
    return ((size - 1) % limit) + 1;
  };
  return {
      {block.index.x % kNearBlocks, block.index.y % 65536,
       block.index.z % 65536},
      {bounded(block.size.x, 1024), bounded(block.size.y, 1024),
       bounded(block.size.z, 64)},
      block.grid,
      block.width};
}

// What a call of a kernel does. `body(block)` runs one block.
template <typename Body>
void prepare(const char* name, const Body& body) {
  const auto run = [](const void* closure, Block block,
                      unsigned count) __attribute__((flatten)) {
    // A copy, which the kernel's stores cannot be feared to change.
    const Body local = *static_cast<const Body*>(closure);
    const auto run_far = [closure](Block far) __attribute__((noinline, cold)) {
      (*static_cast<const Body*>(closure))(far);
    };
    ::blockDim = block.size;
    ::gridDim = block.grid;
    for (; count != 0; --count, ++block.index.x) {
      ::blockIdx = block.index;
      if (block.index.x < kNearBlocks) {
        local(with_known_bounds(block));
      } else {
        run_far(block);
      }
    }
  };
  const auto destroy = [](const void* closure) {
    delete static_cast<const Body*>(closure);
  };
  set_pending({name, run, destroy, new Body(body)}, sizeof(Body));
}

// Runs every thread of a block in turn. `kPublish` is for kernels whose device
// functions read `threadIdx`.
template <bool kPublish, typename Thread>
void for_each_thread(const Block& block, const Thread& thread) {
  const dim3 size = block.size;
  for (unsigned z = 0; z < size.z; ++z) {
    for (unsigned y = 0; y < size.y; ++y) {
      // Threads that depend on each other without a barrier race on a GPU too.
#ifndef __clang__
#pragma GCC ivdep
#endif
      for (int x = 0; x < static_cast<int>(size.x); ++x) {
        const uint3 index{static_cast<unsigned>(x), y, z};
        if constexpr (kPublish) {
          ::threadIdx = index;
        }
        thread(index);
      }
    }
  }
}

// The same for a body that has barriers in it.
template <typename Thread>
void for_each_fiber(const Block& /*block*/, const Thread& thread) {
  run_fibers(
      [](const void* closure) {
        (*static_cast<const Thread*>(closure))(::threadIdx);
      },
      &thread);
}

// For a store to a volatile array: the rest of the warp reads first.
template <typename T>
std::remove_cv_t<T> after_all_read(int site, T value) {
  converge(site);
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
