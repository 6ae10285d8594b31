// A thread's own object that outlasts the static ones.
#pragma once

#include <pthread.h>

namespace uncuda::kernels {

// The main thread's is never destroyed. A `thread_local` one would be gone when
// a static destructor launches a kernel.
template <typename T>
T& per_thread() {
  thread_local T* own = nullptr;
  if (own == nullptr) {
    static const pthread_key_t key = [] {
      pthread_key_t made{};
      pthread_key_create(&made, [](void* it) {
        own = nullptr;
        delete static_cast<T*>(it);
      });
      return made;
    }();
    own = new T;
    pthread_setspecific(key, own);
  }
  return *own;
}

}  // namespace uncuda::kernels
