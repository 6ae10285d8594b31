// Kernels that only the compiler can tell are not to be split.
#include "case.cuh"

CASE(break_from_a_loop_with_barriers) {
  for (int turn = 0; turn < n; ++turn) {
    __syncthreads();
    if (turn == 3) {
      break;
    }
    OWN += turn;
  }
}

__device__ void add_to(int& sum, int more) {
  sum += more;
}

CASE(changed_by_a_function) {
  int sum = 5;
  add_to(sum, threadIdx.x);
  __syncthreads();
  OWN = sum;
}
