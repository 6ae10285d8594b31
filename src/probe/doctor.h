#pragma once
#include "probe/parts.h"
namespace uncuda::probe {
Json collect_fingerprint(
    const Context& context, bool with_mpi, const Runner& runner);
}
