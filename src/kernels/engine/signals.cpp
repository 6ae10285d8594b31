#include "kernels/engine/signals.h"

#include <array>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "kernels/engine/system.h"

namespace uncuda::kernels {
namespace {

// A trap raises SIGILL on x86, and SIGTRAP on Arm.
constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
constexpr std::size_t kSignalStackBytes = std::size_t{256} << 10;

// A handler that we displace may have displaced us, and pass signals back. So
// that they do not go round, we have a handler for each one that we displace.
constexpr std::size_t kMostDisplaced = 8;

struct Displaced {
  std::array<struct sigaction, kMostDisplaced> actions;
  std::size_t count;
};

std::array<Displaced, kSignals.size()> displaced;
std::atomic<SignalFilter> signal_filter;

void pass_on(
    const struct sigaction& to, int signal, siginfo_t* info, void* context) {
  const bool is_function = to.sa_handler != SIG_DFL && to.sa_handler != SIG_IGN;
  if (to.sa_handler == SIG_IGN && was_sent(*info)) {
    return;
  }
  if (!is_function || (to.sa_flags & SA_RESETHAND) != 0) {
    std::signal(signal, SIG_DFL);
  }
  if (is_function && (to.sa_flags & SA_SIGINFO) != 0) {
    to.sa_sigaction(signal, info, context);
  } else if (is_function) {
    to.sa_handler(signal);
  } else {
    std::raise(signal);
  }
}

template <std::size_t kPlace>
void handle(int signal, siginfo_t* info, void* context) {
  if (signal_filter.load()(signal, info, context)) {
    return;
  }
  for (std::size_t at = 0; at < kSignals.size(); ++at) {
    if (kSignals[at] == signal) {
      pass_on(displaced[at].actions[kPlace], signal, info, context);
    }
  }
}

constexpr auto kHandlers =
    []<std::size_t... kPlaces>(std::index_sequence<kPlaces...>) {
      return std::array{&handle<kPlaces>...};
    }(std::make_index_sequence<kMostDisplaced>());

void come_first(int signal, Displaced& others) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  for (const auto handler : kHandlers) {
    if (action.sa_sigaction == handler) {
      return;
    }
  }
  std::size_t place = 0;
  while (place < others.count &&
         others.actions[place].sa_handler != action.sa_handler) {
    ++place;
  }
  if (place == kMostDisplaced) {
    return;
  }
  if (place == others.count) {
    others.actions[others.count++] = action;
  }
  action.sa_sigaction = kHandlers[place];
  // Nothing is blocked, so a jump out of the handler has no mask to restore.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  sigemptyset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
}

}  // namespace

void filter_signals(SignalFilter filter) {
  // Not a lock, which a forked child could wait for in vain.
  static std::atomic_flag is_busy;
  if (is_busy.test_and_set()) {
    return;
  }
  signal_filter = filter;
  for (std::size_t at = 0; at < kSignals.size(); ++at) {
    come_first(kSignals[at], displaced[at]);
  }
  is_busy.clear();
}

SignalStack::SignalStack() {
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  if ((stack.ss_flags & SS_DISABLE) != 0) {
    stack.ss_sp = memory_ = std::malloc(kSignalStackBytes);
    stack.ss_size = kSignalStackBytes;
    stack.ss_flags = memory_ != nullptr ? 0 : SS_DISABLE;
    sigaltstack(&stack, nullptr);
  }
}

// If another has replaced it, that one may put it back, so it is left.
SignalStack::~SignalStack() {
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  stack.ss_flags = SS_DISABLE;
  if (stack.ss_sp == memory_ && sigaltstack(&stack, nullptr) == 0) {
    std::free(memory_);
  }
}

}  // namespace uncuda::kernels
