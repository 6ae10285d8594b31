// State that the whole process shares, guarded by its member `mutex`.
#pragma once

#include <pthread.h>

namespace uncuda::sim {

// Held still across a fork. Never destroyed: tensors are still released during
// exit.
template <typename State>
State& process_wide() {
  static State* const instance = [] {
    const auto unlock = [] { process_wide<State>().mutex.unlock(); };
    pthread_atfork([] { process_wide<State>().mutex.lock(); }, unlock, unlock);
    return new State;
  }();
  return *instance;
}

}  // namespace uncuda::sim
