// What a wait becomes, for a gang that has all the threads that it waits for.
#pragma once

#include "kernels/engine/compiled.h"
#include "kernels/lowering/lanes.h"

namespace uncuda::lowering {

// The gang must consist of whole warps. `in_memory` is the site's address.
void write_exchange(
    Builder& code, const kernels::WaitSite& site, Value in_memory,
    const Gang& gang);

}  // namespace uncuda::lowering
