#include <uncuda/kernels/enqueue.h>

namespace uncuda::kernels {

int enqueue(const void* /*stream*/, std::function<void()> work) {
  work();
  return 0;
}

}  // namespace uncuda::kernels
