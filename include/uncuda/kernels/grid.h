// The loops that the translator wraps around a kernel's body. They are
// templates so that the body is compiled into them. It compiles as C++17.
#pragma once

#include <uncuda/kernels/engine.h>

#include <array>
#include <cstring>
#include <memory>
#include <type_traits>

namespace uncuda::kernels {

inline constexpr unsigned kNearBlocks = 1U << 20;
inline constexpr unsigned kWidestRow = 8192;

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
      bounded(block.width, kWidestRow)};
}

// What a call of a kernel does. `body(block)` runs one block. `kMerges` is for
// a kernel that cannot tell blocks that lie side by side from one wide block.
template <bool kMerges, typename Body>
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
    const unsigned most = kMerges ? kWidestRow / block.size.x : 1;
    while (count != 0) {
      const unsigned merged = count < most ? count : most;
      block.width = merged * block.size.x;
      ::blockIdx = block.index;
      if (block.index.x < kNearBlocks) {
        local(with_known_bounds(block));
      } else {
        run_far(block);
      }
      block.index.x += merged;
      count -= merged;
    }
  };
  const auto destroy = [](const void* closure) {
    delete static_cast<const Body*>(closure);
  };
  set_pending({name, run, destroy, new Body(body)}, sizeof(Body));
}

// Calls `thread(threadIdx, rank)` for the threads of a row, up to `end`.
// `kPublish` is for kernels whose device functions read `threadIdx`.
template <bool kPublish, typename Thread>
void run_row(
    uint3 first, unsigned end, std::size_t row_rank, const Thread& thread) {
  // Threads that depend on each other without a barrier race on a GPU too.
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (int at = static_cast<int>(first.x); at < static_cast<int>(end); ++at) {
    const unsigned x = at;
    if constexpr (kPublish) {
      ::threadIdx = {x, first.y, first.z};
    }
    thread(uint3{x, first.y, first.z}, row_rank + at);
  }
}

// Runs every thread of a block, from one barrier to the next.
template <bool kPublish, typename Thread>
void for_each_thread(const Block& block, const Thread& thread) {
  const dim3 size{block.width, block.size.y, block.size.z};
  std::size_t rank = 0;
  for (unsigned z = 0; z < size.z; ++z) {
    for (unsigned y = 0; y < size.y; ++y, rank += size.x) {
      run_row<kPublish>({0, y, z}, size.x, rank, thread);
    }
  }
}

// How many threads of a row pass a test, or -1 unless they are its first.
// `kIsUpperBound` promises that those that pass lie side by side.
template <bool kIsUpperBound, typename Test>
int count_leading(unsigned width, const Test& passes) {
  if (kIsUpperBound && passes(0)) {
    unsigned last = passes(width - 1) ? width - 1 : 0;
    for (unsigned beyond = width; beyond - last > 1;) {
      const unsigned middle = (last + beyond) / 2;
      (passes(middle) ? last : beyond) = middle;
    }
    return static_cast<int>(last + 1);
  }
  unsigned count = 0;
  unsigned sum = 0;
  for (unsigned x = 0; x < width; ++x) {
    const bool has_passed = passes(x);
    count += has_passed;
    sum += has_passed ? x : 0;
  }
  return sum == count * (count - 1) / 2 ? static_cast<int>(count) : -1;
}

// `for_each_thread` for those that pass `guard`, which has no effects. Returns
// whether there were any.
template <bool kPublish, bool kIsUpperBound, typename Guard, typename Thread>
bool for_each_thread_if(
    const Block& block, const Guard& guard, const Thread& thread) {
  const dim3 size{block.width, block.size.y, block.size.z};
  std::size_t rank = 0;
  bool has_run = false;
  for (unsigned z = 0; z < size.z; ++z) {
    for (unsigned y = 0; y < size.y; ++y, rank += size.x) {
      const auto passes = [&](unsigned x) -> bool {
        return guard(uint3{x, y, z}, rank + x);
      };
      const int count = count_leading<kIsUpperBound>(size.x, passes);
      has_run = has_run || count != 0;
      if (count > 0) {
        // The remainder shows the compiler its bounds.
        run_row<kPublish>(
            {0, y, z}, ((count - 1U) % kWidestRow) + 1, rank, thread);
      }
      for (unsigned x = 0; count < 0 && x < size.x; ++x) {
        if (passes(x)) {
          run_row<kPublish>({x, y, z}, x + 1, rank, thread);
        }
      }
    }
  }
  return has_run;
}

// The same for a body that has barriers in it.
template <typename Thread>
void for_each_fiber(const Block& /*block*/, const Thread& thread) {
  run_fibers(
      [](const void* closure) {
        (*static_cast<const Thread*>(closure))(::threadIdx, 0);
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

template <typename T>
struct TypeOf {
  using Type = std::remove_cv_t<T>;
};

// Each thread's value of a variable that lives across a barrier.
template <typename Tag>
class PerThread {
  // NOLINTNEXTLINE(readability-redundant-typename): C++17 needs it.
  using T = typename Tag::Type;
  // Whatever else it is, the kernel is run on fibers instead.
  static_assert(std::is_trivially_copyable_v<T>);

  struct Boxed {
    T value;
  };
  struct Values {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    alignas(T) alignas(64) unsigned char bytes[sizeof(T) * kMaxBlockThreads];
  };
  // On the stack the compiler can see that nothing else points into it.
  static constexpr bool kIsSmall = sizeof(T) <= 16;

 public:
  PerThread() {
    if constexpr (!kIsSmall) {
      values_.reset(new Values);
    }
  }

  T& operator[](std::size_t rank) {
    if constexpr (kIsSmall) {
      return reinterpret_cast<T*>(values_.bytes)[rank];
    } else {
      return reinterpret_cast<T*>(values_->bytes)[rank];
    }
  }

  void construct(std::size_t rank) {
    new (static_cast<void*>(&(*this)[rank])) Boxed;
  }

  void set(std::size_t rank, const T& value) {
    if constexpr (std::is_scalar_v<T>) {
      (*this)[rank] = value;
    } else {
      std::memcpy(static_cast<void*>(&(*this)[rank]), &value, sizeof(T));
    }
  }

 private:
  std::conditional_t<kIsSmall, Values, std::unique_ptr<Values>> values_;
};

// The threads of a split kernel that have returned.
class Returned {
 public:
  bool has(std::size_t rank) const {
    return flags_[rank];
  }
  void add(std::size_t rank) {
    flags_[rank] = true;
    ++count_;
  }
  bool has_all(const Block& block) const {
    return count_ == block.size.x * block.size.y * block.size.z;
  }

 private:
  std::array<bool, kMaxBlockThreads> flags_{};
  unsigned count_ = 0;
};

}  // namespace uncuda::kernels
