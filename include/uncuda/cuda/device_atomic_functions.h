// Atomics. Only CUDA's own overloads exist, since programs add the others.
#pragma once

namespace uncuda::kernels {

// Replaces the value with `change(value)`, and returns the old one.
template <typename T, typename Change>
T update_atomically(T* address, const Change& change) {
  T old;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  T next = change(old);
  while (!__atomic_compare_exchange(
      address, &old, &next, true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
    next = change(old);
  }
  return old;
}

}  // namespace uncuda::kernels

#define UNCUDA_SCOPES(name, T, ...)             \
  inline T name(T* address, T value) {          \
    return __VA_ARGS__;                         \
  }                                             \
  inline T name##_block(T* address, T value) {  \
    return name(address, value);                \
  }                                             \
  inline T name##_system(T* address, T value) { \
    return name(address, value);                \
  }
#define UNCUDA_FETCH(name, T, builtin) \
  UNCUDA_SCOPES(name, T, builtin(address, value, __ATOMIC_ACQ_REL))
#define UNCUDA_UPDATE(name, T, next)      \
  UNCUDA_SCOPES(                          \
      name, T,                            \
      uncuda::kernels::update_atomically( \
          address, [value]([[maybe_unused]] T old) -> T { return next; }))
#define UNCUDA_COMPARE(name, T)                                                \
  inline T name(T* address, T expected, T value) {                             \
    __atomic_compare_exchange_n(                                               \
        address, &expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE); \
    return expected;                                                           \
  }
#define UNCUDA_ORDERED(T)                                \
  UNCUDA_UPDATE(atomicMin, T, old < value ? old : value) \
  UNCUDA_UPDATE(atomicMax, T, old > value ? old : value) \
  UNCUDA_FETCH(atomicAnd, T, __atomic_fetch_and)         \
  UNCUDA_FETCH(atomicOr, T, __atomic_fetch_or)           \
  UNCUDA_FETCH(atomicXor, T, __atomic_fetch_xor)
#define UNCUDA_INTEGER(T)                          \
  UNCUDA_ORDERED(T)                                \
  UNCUDA_FETCH(atomicAdd, T, __atomic_fetch_add)   \
  UNCUDA_FETCH(atomicExch, T, __atomic_exchange_n) \
  UNCUDA_COMPARE(atomicCAS, T)                     \
  UNCUDA_COMPARE(atomicCAS_block, T)               \
  UNCUDA_COMPARE(atomicCAS_system, T)

UNCUDA_INTEGER(int)
UNCUDA_INTEGER(unsigned)
UNCUDA_INTEGER(unsigned long long)
UNCUDA_ORDERED(long long)
UNCUDA_COMPARE(atomicCAS, unsigned short)
UNCUDA_FETCH(atomicSub, int, __atomic_fetch_sub)
UNCUDA_FETCH(atomicSub, unsigned, __atomic_fetch_sub)
UNCUDA_UPDATE(atomicInc, unsigned, old >= value ? 0 : old + 1)
UNCUDA_UPDATE(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
UNCUDA_UPDATE(atomicAdd, float, old + value)
UNCUDA_UPDATE(atomicAdd, double, old + value)
UNCUDA_UPDATE(atomicExch, float, value)

#undef UNCUDA_INTEGER
#undef UNCUDA_ORDERED
#undef UNCUDA_COMPARE
#undef UNCUDA_UPDATE
#undef UNCUDA_FETCH
#undef UNCUDA_SCOPES
