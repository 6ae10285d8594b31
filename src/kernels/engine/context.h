// Switching between stacks.
#pragma once

#include <cstddef>
#include <cstdint>

#if !defined(__x86_64__) || !defined(__ELF__)
#include <ucontext.h>
#endif

namespace uncuda::kernels {

#if defined(__x86_64__) && defined(__ELF__)

// swapcontext makes a system call, which costs a hundred times as much.
class Context {
 public:
  // `entry` must not return.
  void reset(char* stack, std::size_t size, void (*entry)()) {
    auto* top = reinterpret_cast<std::uintptr_t*>(stack + size);
    // As after a call, with a return address that ends every backtrace.
    top[-1] = 0;
    saved_ = {top - 1, nullptr, reinterpret_cast<void*>(entry)};
  }

  // A jump rather than a return, whose target the processor would mispredict.
  __attribute__((always_inline)) void switch_to(Context& next) {
    Saved* from = &saved_;
    Saved* to = &next.saved_;
    __asm__ __volatile__(
        "leaq 1f(%%rip), %%rax\n"
        "movq %%rsp, 0(%0)\n"
        "movq %%rbp, 8(%0)\n"
        "movq %%rax, 16(%0)\n"
        "movq 0(%1), %%rsp\n"
        "movq 8(%1), %%rbp\n"
        "jmpq *16(%1)\n"
        "1:\n"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13",
          "r14", "r15", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",
          "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",
          "xmm15", "memory", "cc");
  }

 private:
  struct Saved {
    void* stack;
    void* frame;
    void* code;
  };

  Saved saved_{};
};

#else

class Context {
 public:
  void reset(char* stack, std::size_t size, void (*entry)()) {
    getcontext(&saved_);
    saved_.uc_stack.ss_sp = stack;
    saved_.uc_stack.ss_size = size;
    makecontext(&saved_, entry, 0);
  }

  void switch_to(Context& next) {
    swapcontext(&saved_, &next.saved_);
  }

 private:
  ucontext_t saved_{};
};

#endif

}  // namespace uncuda::kernels
