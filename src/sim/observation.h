// What a report needs to know of tensors, to tell what their memory is for.
#pragma once

#include <c10/core/TensorImpl.h>

#include "sim/memory_observer.h"

namespace uncuda::sim {

// Null stops the observing.
void observe(const MemoryObserver* observer);

// 0 for a tensor that holds none of a card's memory itself.
BlockId block_of(const c10::TensorImpl& tensor);

}  // namespace uncuda::sim
