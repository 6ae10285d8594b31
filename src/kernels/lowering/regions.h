// Chooses which control flow a gang follows as one, and which each thread
// follows alone, inside a loop over the gang. Any choice gives right results.
#pragma once

#include "kernels/lowering/shapes.h"

namespace uncuda::lowering {

// Marks pieces as inner, in regions that have one way in, one piece that they
// lead to, and no wait. Leaves the shapes up to date.
void choose_inner_regions(Flow& flow, Shapes& shapes);

}  // namespace uncuda::lowering
