// The edits that need no more than a token's neighbours.
#pragma once

#include "kernels/translator/outline.h"

namespace uncuda::kernels {

// Shared memory becomes thread-local.
void rewrite_shared(Tokens& tokens, const Definition& definition);

// Old code lets a warp's lanes update a volatile array with no barrier, and
// counts on them moving in step. This makes them. Returns whether it had to.
bool rewrite_lockstep(Tokens& tokens, const Definition& definition);

// Kernels read a reduction's result, as `s[0]`, straight after its barrier and
// reuse `s` with no second one. On a GPU all threads read first. This makes
// fibers finish those reads before they go on.
void rewrite_broadcasts(Tokens& tokens, Range body);

}  // namespace uncuda::kernels
