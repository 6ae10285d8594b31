#include <doctest/doctest.h>
#include <uncuda/kernels/cooperation.h>
#include <uncuda/kernels/enqueue.h>
#include <uncuda/kernels/grid.h>

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include "kernels/engine/launch.h"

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

TEST_CASE("blocks meet at the grid's barrier, and their children run last") {
  constexpr unsigned kBlocks = 24;
  std::vector<unsigned> cells(kBlocks);
  unsigned total = 0;
  const auto pass_on = [&](uint3, uint3 block, dim3, dim3) {
    for (int turn = 0; turn < 10; ++turn) {
      const unsigned seen = cells[(block.x + 1) % kBlocks];
      await_grid_barrier(arrive_at_grid_barrier());
      cells[block.x] = seen + 1;
      await_grid_barrier(arrive_at_grid_barrier());
    }
    enqueue(nullptr, [&, block] { total += cells[block.x]; });
  };
  starts_cooperatively() = true;
  Configured(kBlocks, 1).after((launch_as_loop("pass_on", pass_on), 0));
  CHECK(take_error() == 0);
  CHECK(total == 10 * kBlocks);
}
