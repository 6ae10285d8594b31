#include <doctest/doctest.h>
#include <uncuda/kernels/tiles.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace tile_tests {

using namespace uncuda::tiles;

// A matrix somewhere in `memory`, and the index there of each element, or -1.
template <typename T>
struct RandomAccess {
  explicit RandomAccess(std::mt19937& random) : memory(5000) {
    const auto pick = [&](std::vector<I64> choices) {
      return choices[random() % choices.size()];
    };
    std::iota(memory.begin(), memory.end(), T{1});
    const bool is_transposed = pick({0, 1}) != 0;
    for (std::size_t at = 0; at < 2; ++at) {
      const I64 size = pick({2, 8, 32});
      const I64 stride = (at == 0) == is_transposed ? pick({1, 1, 2}) : 70;
      const bool has_table = pick({0, 0, 1}) != 0;
      const I64 turn = pick({0, 1});
      for (I64 place = 0; place < size; ++place) {
        tables[at].push_back(
            (has_table ? (place + turn) % size : place) * stride * kBytes);
      }
      axes[at] = {
          size, has_table ? 0 : stride * kBytes,
          has_table ? tables[at].data() : nullptr, 0, size};
      bounds[at] = {pick({-1, -1, 0, 3}), pick({99, 99, size - 1, 1, -4})};
    }
    const bool has_mask = pick({0, 0, 1}) != 0;
    for (I64 row = 0; row < axes[0].size; ++row) {
      for (I64 column = 0; column < axes[1].size; ++column) {
        mask.push_back(!has_mask || random() % 20 != 0 ? 1 : 0);
        const bool is_in = mask.back() != 0 && row > bounds[0][0] &&
                           row < bounds[0][1] && column > bounds[1][0] &&
                           column < bounds[1][1];
        indices.push_back(
            is_in ? (tables[0][row] + tables[1][column]) / kBytes : -1);
      }
    }
    access = {
        reinterpret_cast<I64>(memory.data()), kBytes, 2, axes.data(), nullptr,
        has_mask ? mask.data() : nullptr};
    for (I64 at = 0; at < 2; ++at) {
      keep_in_order(
          access, at, {2 * bounds[at][0], 0, 32}, {0, 2, 64}, false, nullptr);
      keep_in_order(
          access, at, {0, 3, 32}, {(3 * bounds[at][1]) - 1, 0, 32}, true,
          nullptr);
    }
  }

  static constexpr I64 kBytes = sizeof(T);
  std::vector<T> memory;
  std::array<std::vector<I64>, 2> tables;
  std::array<std::array<I64, 2>, 2> bounds{};
  std::array<Axis, 2> axes{};
  std::vector<U8> mask;
  std::vector<I64> indices;
  uncuda::tiles::Access access{};
};

TEST_CASE_TEMPLATE(
    "a tile moves just the elements that it selects", T, U8, U16, U32, U64) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const bool loads = round % 2 == 0;
    RandomAccess<T> it(random);
    std::vector<T> tile(it.indices.size());
    std::iota(tile.begin(), tile.end(), T{9});
    std::vector<T> wanted = loads ? tile : it.memory;
    for (std::size_t at = 0; at < tile.size(); ++at) {
      if (loads) {
        wanted[at] = it.indices[at] < 0 ? 7 : it.memory[it.indices[at]];
      } else if (it.indices[at] >= 0) {
        wanted[it.indices[at]] = tile[at];
      }
    }
    loads ? load_tile(it.access, tile.data(), true, 7)
          : store_tile(it.access, tile.data());
    REQUIRE((loads ? tile : it.memory) == wanted);
  }
}

TEST_CASE_TEMPLATE("products of every shape are exact", T, F32, F64, I32) {
  std::mt19937 random(2);
  for (const I64 rows : {1, 4, 16}) {
    for (I64 columns = 1; columns <= 128; columns *= 2) {
      constexpr I64 kDepth = 4;
      const auto numbers = [&](I64 count) {
        std::vector<T> all(2 * count);
        for (T& each : all) {
          each = static_cast<T>(random() % 9) - 4;
        }
        return all;
      };
      const auto a = numbers(rows * kDepth);
      const auto b = numbers(kDepth * columns);
      auto wanted = numbers(rows * columns);
      std::vector<T> result(wanted.size());
      multiply(
          {2, rows, columns, kDepth}, a.data(), b.data(), wanted.data(),
          result.data());
      for (I64 at = 0; at < std::ssize(wanted); ++at) {
        const I64 row = at / columns;
        for (I64 step = 0; step < kDepth; ++step) {
          wanted[at] +=
              a[(row * kDepth) + step] *
              b[(((row / rows * kDepth) + step) * columns) + (at % columns)];
        }
      }
      REQUIRE(result == wanted);
    }
  }
}

std::array<I32, 600> counts{};

TEST_CASE("each program instance runs once, with scratch memory of its own") {
  const auto run = [](const I64* arguments, const I32* ids, char* scratch) {
    scratch[999] = static_cast<char>(*arguments);
    counts.at((((ids[2] * ids[4]) + ids[1]) * ids[3]) + ids[0]) += scratch[999];
  };
  const uncuda::tiles::Kernel kernel{"count", run, 1000, false, {}};
  const I64 three = 3;
  CHECK(uncuda_launch_tiles(&kernel, &three, 100, 3, 2) == nullptr);
  CHECK(std::count(counts.begin(), counts.end(), 3) == 600);
  CHECK(
      std::string(uncuda_launch_tiles(&kernel, &three, 1, 70000, 1)) ==
      "its grid is too large");
}

}  // namespace tile_tests
