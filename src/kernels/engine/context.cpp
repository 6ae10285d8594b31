#include "kernels/engine/context.h"

#include <dlfcn.h>
#include <ucontext.h>

#include <cstdlib>

namespace uncuda::kernels {
namespace {

// The C library's own. Those of a sanitizer, and the fortified ones, object to
// a jump onto another stack.
void* beside_setcontext(const char* name) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&setcontext), &library);
  return dlsym(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}
const auto kSave =
    reinterpret_cast<int (*)(std::jmp_buf)>(beside_setcontext("_setjmp"));
const auto kJump = reinterpret_cast<void (*)(std::jmp_buf, int)>(
    beside_setcontext("_longjmp"));

// `makecontext` passes no pointers.
thread_local Context* being_started = nullptr;
thread_local void (*shared_entry)() = nullptr;

[[gnu::noinline]] void call_entry() {
  shared_entry();
}

// The compiler does not know that `kSave` returns twice. So the functions that
// call it stand alone, and keep their frames while they jump.
[[gnu::noinline]] void save_and_jump(std::jmp_buf from, std::jmp_buf to) {
  if (kSave(from) == 0) {
    kJump(to, 1);
    std::abort();
  }
}

[[gnu::noinline]] void save_and_start(std::jmp_buf from, const ucontext_t& to) {
  if (kSave(from) == 0) {
    setcontext(&to);
    std::abort();
  }
}

}  // namespace

void Context::reset(char* stack, std::size_t size, void (*entry)()) {
  if (resumes_from_ == nullptr) {
    shared_entry = entry;
    ucontext_t first{};
    getcontext(&first);
    // It needs only the top, and macOS would write to all that it is given.
    constexpr std::size_t kTop = 4096;
    first.uc_stack.ss_sp = stack + size - kTop;
    first.uc_stack.ss_size = kTop;
    makecontext(&first, wait_at_start, 0);
    being_started = this;
    save_and_start(saved_, first);
  }
  resumes_from_ = &start_;
}

// After a jump to its start it reads nothing from its frame, which the overflow
// of a neighbouring stack may have overwritten.
void Context::wait_at_start() {
  if (kSave(being_started->start_) == 0) {
    kJump(being_started->saved_, 1);
  }
  call_entry();
  std::abort();
}

void Context::switch_to(Context& next) {
  resumes_from_ = &saved_;
  save_and_jump(saved_, *next.resumes_from_);
}

}  // namespace uncuda::kernels
