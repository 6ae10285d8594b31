// A variable keeps the value that was read into it, even if memory changes
// meanwhile. Graph algorithms with harmless races count on that.
#include <atomic>
#include <thread>

#include "expect.cuh"

__global__ void use_twice(const unsigned* changing, const unsigned* same, unsigned* differences) {
  const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned value = changing[at];
  differences[at] |= same[value] ^ value;
}

int main() {
  constexpr unsigned kThreads = 256, kValues = 64;
  unsigned* changing = managed<unsigned>(kThreads);
  unsigned* same = managed<unsigned>(kValues);
  unsigned* differences = managed<unsigned>(kThreads);
  for (unsigned value = 0; value < kValues; ++value) {
    same[value] = value;
  }

  std::atomic<bool> is_over{false};
  std::thread changer([&] {
    for (unsigned turn = 0; !is_over; ++turn) {
      static_cast<volatile unsigned*>(changing)[turn % kThreads] = turn / kThreads % kValues;
    }
  });
  for (int turn = 0; turn < 200'000; ++turn) {
    use_twice<<<1, kThreads>>>(changing, same, differences);
  }
  EXPECT_OK(cudaDeviceSynchronize());
  is_over = true;
  changer.join();
  for (unsigned at = 0; at < kThreads; ++at) {
    EXPECT(differences[at] == 0);
  }
  return passed();
}
