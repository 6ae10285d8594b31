// Heat spreads along a rod. Each block's task reads one cell of its neighbours,
// and the runtime works out the order from that.
#include <uncuda/tasks/runtime.h>

#include <iostream>
#include <numeric>
#include <vector>

namespace {

using namespace uncuda::tasks;

constexpr std::size_t kBlock = 256;
constexpr std::size_t kCells = (16 * kBlock) + 2;

void diffuse(const double* from, double* to, std::size_t count) {
  for (const double* end = from + count; from != end; ++from, ++to) {
    *to = (from[-1] + (2 * from[0]) + from[1]) / 4;
  }
}

void submit_step(Submitter& tasks, const double* from, double* to) {
  for (std::size_t at = 1; at < kCells - 1; at += kBlock) {
    tasks.submit(
        {reads(from + at - 1, kBlock + 2), writes(to + at, kBlock)},
        [=] { diffuse(from + at, to + at, kBlock); });
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape)
int main() {
  std::vector<double> rod(kCells);
  std::vector<double> scratch(kCells);
  rod[kCells / 2] = 1;
  std::vector<double> expected = rod;

  Graph two_steps;
  submit_step(two_steps, rod.data(), scratch.data());
  submit_step(two_steps, scratch.data(), rod.data());
  Runtime runtime;
  for (int round = 0; round < 500; ++round) {
    runtime.replay(two_steps);
    diffuse(&expected[1], &scratch[1], kCells - 2);
    diffuse(&scratch[1], &expected[1], kCells - 2);
  }
  std::cout << "heat " << std::accumulate(rod.begin(), rod.end(), 0.0) << ", "
            << (rod == expected ? "equal to" : "unlike") << " the serial run\n";
  return rod == expected ? 0 : 1;
}
