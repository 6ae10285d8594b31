// Follows values that were never written, from their loads to where they
// matter.
#pragma once

#include <functional>

#include "kernels/lowering/builder.h"

namespace uncuda::lowering {

struct WatchedLoad {
  Value load;
  // Whether the checks saw unwritten memory, in this thread or one near it.
  Value is_suspect;
  std::int64_t site;
};

// Such a value matters once it steers a branch, makes an address, goes into a
// vote or a call with effects, or is computed with and then stored in other
// than local memory. At each return, `tell` gets the site of one that did, plus
// 1, or 0.
void follow_unwritten(
    Value function, const std::vector<WatchedLoad>& loads,
    const std::function<void(Builder&, Value)>& tell);

}  // namespace uncuda::lowering
