// PTX's loads, stores, atomics and barriers in memory. An asynchronous copy has
// ended when it returns.
#pragma once

#include <uncuda/kernels/waits.h>

#include "../../device_atomic_functions.h"
#include "floats.h"

namespace uncuda::ptx {

// One access of this size, as blocks that pass a flag with a value count on.
template <size_t kBytes>
struct Access {
  typedef U32 Type __attribute__((vector_size(kBytes)));
};
template <>
struct Access<1> {
  using Type = U8;
};
template <>
struct Access<2> {
  using Type = U16;
};
template <>
struct Access<4> {
  using Type = U32;
};
template <>
struct Access<8> {
  using Type = U64;
};

template <typename T, size_t kCount, Modes kModes>
Vector<T, kCount> load(const char* address) {
  using Values = Vector<T, kCount>;
  using Bits = typename Access<sizeof(Values)>::Type;
  const auto* from = reinterpret_cast<const Bits*>(address);
  if constexpr (!(kModes & (is::volatile_ | is::relaxed_ | is::acquire_))) {
    return *reinterpret_cast<const Values*>(address);
  } else if constexpr (sizeof(Bits) > 8 || kModes & is::volatile_) {
    const Bits bits = *static_cast<const volatile Bits*>(from);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return copy_bits<Values>(bits);
  } else {
    return copy_bits<Values>(__atomic_load_n(from, __ATOMIC_ACQUIRE));
  }
}

template <Modes kModes, typename Values>
void store(char* address, const Values& values) {
  using Bits = typename Access<sizeof(Values)>::Type;
  auto* to = reinterpret_cast<Bits*>(address);
  if constexpr (!(kModes & (is::volatile_ | is::relaxed_ | is::release_))) {
    *reinterpret_cast<Values*>(address) = values;
  } else if constexpr (sizeof(Bits) > 8 || kModes & is::volatile_) {
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *static_cast<volatile Bits*>(to) = copy_bits<Bits>(values);
  } else {
    __atomic_store_n(to, copy_bits<Bits>(values), __ATOMIC_RELEASE);
  }
}

// Fills what is beyond `given` with zeros. A predicate says to read nothing.
template <typename Given>
void copy(void* to, const void* from, U32 bytes, Given given) {
  // On a GPU the data take so long to come that programs do not wait for the
  // last readers of the place. See lowering/lockstep.h.
  uncuda_wait(kernels::Wait::kYield);
  const U32 read = std::is_same_v<Given, bool> ? (given ? 0 : bytes) : given;
  if (read >= bytes) {
    std::memcpy(to, from, bytes);
  } else {
    std::memset(to, 0, bytes);
    std::memcpy(to, from, read);
  }
}

// ---- Atomics ----

#define UNCUDA_FETCH(name, builtin)                                         \
  template <typename T>                                                     \
  T atomic_##name(char* address, T value) {                                 \
    return builtin(reinterpret_cast<T*>(address), value, __ATOMIC_ACQ_REL); \
  }
#define UNCUDA_UPDATE(name, next)                                              \
  template <typename T, typename Value>                                        \
  Value atomic_##name(char* address, Value value) {                            \
    using Bits = typename Access<bits_of<T>() / 8>::Type;                      \
    const auto change = [value](Bits bits) {                                   \
      const Value old = get<T>(bits);                                          \
      return get<Bits>(finish<T, 0>(next));                                    \
    };                                                                         \
    return get<T>(                                                             \
        kernels::update_atomically(reinterpret_cast<Bits*>(address), change)); \
  }
UNCUDA_FETCH(and, __atomic_fetch_and)
UNCUDA_FETCH(or, __atomic_fetch_or)
UNCUDA_FETCH(xor, __atomic_fetch_xor)
UNCUDA_FETCH(exch, __atomic_exchange_n)
UNCUDA_FETCH(add_integer, __atomic_fetch_add)
UNCUDA_UPDATE(add_real, old + value)
UNCUDA_UPDATE(min, old < value ? old : value)
UNCUDA_UPDATE(max, old > value ? old : value)
UNCUDA_UPDATE(inc, old >= value ? 0 : old + 1)
UNCUDA_UPDATE(dec, old == 0 || old > value ? value : old - 1)
#undef UNCUDA_UPDATE
#undef UNCUDA_FETCH

template <typename T, typename Value>
Value atomic_add(char* address, Value value) {
  if constexpr (std::is_integral_v<T>) {
    return atomic_add_integer(address, value);
  } else {
    return atomic_add_real<T>(address, value);
  }
}
template <typename T>
T atomic_cas(char* address, T expected, T value) {
  __atomic_compare_exchange_n(
      reinterpret_cast<T*>(address), &expected, value, false, __ATOMIC_ACQ_REL,
      __ATOMIC_ACQUIRE);
  return expected;
}

// ---- Barriers ----

// An `mbarrier`. Its phase ends when no arrivals and no bytes are pending.
struct MemoryBarrier {
  U64 expected : 21, pending : 21, bytes : 21, phase : 1;
};

inline void initialise(char* barrier, U32 count) {
  *reinterpret_cast<U64*>(barrier) =
      copy_bits<U64>(MemoryBarrier{count, count, 0, 0});
}
// Gives the state before, as the token to wait with.
inline U64 arrive(
    char* barrier, U32 count, U32 bytes = 0, bool leaves = false) {
  __atomic_signal_fence(__ATOMIC_RELEASE);
  return kernels::update_atomically(
      reinterpret_cast<U64*>(barrier), [=](U64 bits) {
        auto state = copy_bits<MemoryBarrier>(bits);
        state.expected -= leaves ? count : 0;
        state.pending -= count;
        state.bytes += bytes;
        if (state.pending == 0 && state.bytes == 0) {
          state.pending = state.expected;
          state.phase ^= 1;
        }
        return copy_bits<U64>(state);
      });
}
inline U64 arrive_drop(char* barrier, U32 count, U32 bytes = 0) {
  return arrive(barrier, count, bytes, true);
}
inline U32 pending_count(U64 token) {
  return copy_bits<MemoryBarrier>(token).pending;
}
// The caller is likely to ask again, so the other threads get a turn first.
template <Modes kModes>
bool has_passed(char* barrier, U64 token) {
  const U32 phase =
      kModes & is::parity_ ? token & 1 : copy_bits<MemoryBarrier>(token).phase;
  const auto has_ended = [=] {
    return load<MemoryBarrier, 1, is::acquire_>(barrier).all[0].phase != phase;
  };
  if (has_ended()) {
    return true;
  }
  uncuda_wait(kernels::Wait::kSpin);
  return has_ended();
}

// A last warp that is not full counts as a whole one.
inline U32 arrive_at_named(U32 barrier, U32 threads) {
  const bool is_last =
      kernels::thread_rank() + 1 == blockDim.x * blockDim.y * blockDim.z;
  return kernels::arrive_at_barrier(
      blockIdx.x, barrier, is_last ? 32 - kernels::lane_id() : 1, threads);
}
inline void wait_at_named(U32 barrier, U32 threads) {
  const U32 phase = arrive_at_named(barrier, threads);
  do {
    uncuda_wait(kernels::Wait::kSpin);
  } while (kernels::phase_of_barrier(barrier) == phase);
}

}  // namespace uncuda::ptx

inline void __barrier_sync(unsigned /*barrier*/) {
  uncuda_wait(uncuda::kernels::Wait::kBarrier);
}
inline void __barrier_sync_count(unsigned barrier, unsigned threads) {
  uncuda::ptx::wait_at_named(barrier, threads);
}
