// Tells shared memory from the rest, by its address.
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/instructions.h>

#include "kernels/engine/system.h"

namespace uncuda::kernels {

bool is_shared(const void* address, const void* known) {
  thread_local Extent storage{};
  if (!storage.holds(known)) {
    storage = thread_storage_around(known);
    if (!storage.holds(known)) {
      fault("uncuda cannot tell shared memory by its address on this system");
    }
  }
  return storage.holds(address) ||
         extent_at(dynamic_shared_memory(), kMaxSharedBytes).holds(address);
}

}  // namespace uncuda::kernels
