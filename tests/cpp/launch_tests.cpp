#include <doctest/doctest.h>
#include <uncuda/kernels/grid.h>

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace uncuda::kernels;

template <bool kIsLoop>
void count_visits(int* cells) {
  const auto thread = [=](uint3 index, uint3 block, dim3 size, dim3 grid) {
    const unsigned row = (block.y * size.y) + index.y;
    ++cells[(((row * grid.x) + block.x) * size.x) + index.x];
  };
  if constexpr (kIsLoop) {
    launch_as_loop("count_visits", thread);
  } else {
    launch_as_threads("count_visits", thread);
  }
}

void fail_from_block_five() {
  launch_as_loop("broken", [](uint3 index, uint3 block, dim3, dim3) {
    if (block.x >= 5 && index.x == 3) {
      fault("no");
    }
  });
}

}  // namespace

TEST_CASE("every thread of a grid runs once, when several threads launch") {
  const auto check = [](auto kernel) {
    std::vector<int> cells(std::size_t{701} * 3 * 33 * 2);
    Configured({701, 3}, {33, 2}).after((kernel(cells.data()), 0));
    CHECK(std::ranges::count(cells, 1) == cells.size());
  };
  const std::jthread other(check, count_visits<true>);
  check(count_visits<false>);
}

TEST_CASE("an invalid launch runs nothing") {
  Configured(1, {64, 32}).after((count_visits<false>(nullptr), 0));
  CHECK(result_of_launch() == 9);
  CHECK(take_error() == 9);
}

TEST_CASE("a fault names its first thread, and stops launches until taken") {
  Configured(100000, 8).after((fail_from_block_five(), 0));
  CHECK(result_of_launch() == 0);
  Configured(1, 1).after((count_visits<false>(nullptr), 0));
  CHECK(result_of_launch() == 719);
  std::jthread([] { CHECK(take_error() == 719); }).join();
  CHECK(pending_fault() == 0);
  CHECK(
      std::string(error_details(719)) ==
      "\nkernel broken failed in block [5,0,0], thread [3,0,0]: no");
}

TEST_CASE("for what release 0.1.0 compiled, a fault is an exception") {
  const auto run = [](const void*, Block first, unsigned) {
    blockIdx = first.index;
    fail_assertion("a < b", "k.cu", 7);
  };
  set_pending({"old", run, [](const void*) {}, nullptr});
  CHECK_THROWS_WITH(
      launch(8, 1),
      "CUDA error: kernel old failed in block [0,0,0]: k.cu:7: Assertion `a < "
      "b` failed");
  CHECK(pending_fault() == 0);
}
