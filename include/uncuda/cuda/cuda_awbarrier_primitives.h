// Barriers in shared memory, at which arriving and waiting are apart.
#pragma once

#include "cuda_runtime.h"

using __mbarrier_t = uint64_t;
using __mbarrier_token_t = uint64_t;

UNCUDA_BEGIN_BOTH_SIDES

inline uint32_t __mbarrier_maximum_count() {
  return (1 << 20) - 1;
}
inline void __mbarrier_init(__mbarrier_t* barrier, uint32_t count) {
  uncuda::ptx::initialise(reinterpret_cast<char*>(barrier), count);
}
inline void __mbarrier_inval(__mbarrier_t*) {}
inline __mbarrier_token_t __mbarrier_arrive(__mbarrier_t* barrier) {
  return uncuda::ptx::arrive(reinterpret_cast<char*>(barrier), 1);
}
inline __mbarrier_token_t __mbarrier_arrive_and_drop(__mbarrier_t* barrier) {
  return uncuda::ptx::arrive_drop(reinterpret_cast<char*>(barrier), 1);
}
inline uint32_t __mbarrier_token_pending_count(__mbarrier_token_t token) {
  return uncuda::ptx::pending_count(token);
}
inline bool __mbarrier_test_wait(
    __mbarrier_t* barrier, __mbarrier_token_t token) {
  return uncuda::ptx::has_passed<0>(reinterpret_cast<char*>(barrier), token);
}
inline bool __mbarrier_test_wait_parity(__mbarrier_t* barrier, bool parity) {
  return uncuda::ptx::has_passed<uncuda::ptx::is::parity_>(
      reinterpret_cast<char*>(barrier), parity);
}
inline bool __mbarrier_try_wait(
    __mbarrier_t* barrier, __mbarrier_token_t token, uint32_t) {
  return __mbarrier_test_wait(barrier, token);
}
inline bool __mbarrier_try_wait_parity(
    __mbarrier_t* barrier, bool parity, uint32_t) {
  return __mbarrier_test_wait_parity(barrier, parity);
}

UNCUDA_END_BOTH_SIDES
