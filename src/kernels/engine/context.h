// Switching between stacks, with the C library's functions.
#pragma once

#include <csetjmp>
#include <cstddef>

namespace uncuda::kernels {

// `makecontext` only starts one. Switches are made with `_setjmp` and
// `_longjmp`, since `swapcontext` makes a system call each time.
class Context {
 public:
  // The next switch to it calls `entry`, which must not return. The stack must
  // be the same each time, and `entry` the same for all of a thread's contexts.
  void reset(char* stack, std::size_t size, void (*entry)());

  void switch_to(Context& next);

 private:
  [[noreturn]] static void wait_at_start();

  std::jmp_buf* resumes_from_ = nullptr;
  std::jmp_buf start_;
  std::jmp_buf saved_;
};

}  // namespace uncuda::kernels
