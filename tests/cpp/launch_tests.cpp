#include <doctest/doctest.h>
#include <uncuda/kernels/grid.h>

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

namespace {

using namespace uncuda::kernels;

// What the translator makes of `if (i % step == 0) ++cells[i];`.
void count_visits(int* cells, unsigned step) {
  prepare("count_visits", [=](const Block& block) {
    const auto index = [&](uint3 thread) {
      const unsigned row = (block.index.y * block.size.y) + thread.y;
      return (((row * block.grid.x) + block.index.x) * block.size.x) + thread.x;
    };
    for_each_thread<false>(block, [&](uint3 thread) {
      cells[index(thread)] += index(thread) % step == 0 ? 1 : 0;
    });
  });
}

}  // namespace

TEST_CASE("every thread of a grid runs once, when several threads launch") {
  const auto check = [](auto kernel) {
    for (const unsigned step : {1U, 3U}) {
      std::vector<int> cells(std::size_t{701} * 3 * 33 * 2);
      kernel(cells.data(), step), launch({701, 3}, {33, 2});
      CHECK(std::ranges::count(cells, 1) == cells.size() / step);
      CHECK(std::ranges::max(cells) == 1);
    }
  };
  const std::jthread other(check, count_visits);
  check(count_visits);
}

TEST_CASE("an invalid launch runs nothing, and a fault names its kernel") {
  count_visits(nullptr, 1), launch(1, {64, 32});
  CHECK(std::exchange(last_error(), 0) == 9);
  prepare("broken", [](const Block& block) {
    if (block.index.x == 5) {
      fault("no");
    }
  });
  CHECK_THROWS_WITH(
      launch(8, 1), "CUDA error: kernel broken failed in block [5,0,0]: no");
}
