// The signals by which the processor stops a bad instruction.
#pragma once

#include <csignal>

namespace uncuda::kernels {

// Has the arguments of a handler. It may jump away, and otherwise returns
// whether the signal is dealt with.
using SignalFilter = bool (*)(int signal, siginfo_t* info, void* context);

// Puts `filter`, which must always be the same, before the handlers that there
// are now. They get what it does not want. Call it again, since others may
// install theirs later.
void filter_signals(SignalFilter filter);

// While it exists, this thread's handlers can run when its stack is full.
class SignalStack {
 public:
  SignalStack();
  ~SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

 private:
  // Null if the thread had one.
  void* memory_ = nullptr;
};

}  // namespace uncuda::kernels
