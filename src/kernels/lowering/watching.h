// Makes a kernel tell the checks of each access, and of what orders accesses.
#pragma once

#include "kernels/lowering/flatten.h"

namespace uncuda::lowering {

// Throws std::runtime_error, with the reason, if it cannot be watched.
void refuse_unwatchable(const Entry& entry);

struct Watched {
  // A `checks::Sites`.
  Value sites;
  // Of the program's own shared variables that it reads, which nvcc must keep.
  std::int64_t static_shared_bytes;
};

// `variables` is what `reach_kept_variables` gave.
// It needs the source's lines, and the waits of `keep_in_step` order nothing.
Watched watch(const Entry& entry, Value variables);

}  // namespace uncuda::lowering
