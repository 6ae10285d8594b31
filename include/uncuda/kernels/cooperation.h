// What the blocks of a cooperative launch call to wait for each other. It
// compiles as C++17.
#pragma once

namespace uncuda::kernels {

bool is_in_cooperative_launch();

// One thread calls these for its block. The first gives what the second takes,
// and is a fault in any other kind of launch.
unsigned arrive_at_grid_barrier();
void await_grid_barrier(unsigned phase);

}  // namespace uncuda::kernels
