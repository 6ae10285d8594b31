#include <doctest/doctest.h>

#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "half/convert.h"
#include "half/skinny.h"

using namespace uncuda::half;

TEST_CASE_TEMPLATE(
    "every value survives widening and narrowing", Format, Float16, BFloat16) {
  std::vector<Bits> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  std::vector<float> wide(all.size());
  std::vector<Bits> back(all.size());
  widen<Format>(all.data(), wide.data(), std::ssize(all));
  narrow<Format>(wide.data(), back.data(), std::ssize(all));
  for (const Bits bits : all) {
    if (std::isnan(wide[bits])) {
      REQUIRE(std::isnan(Format::decode(back[bits])));
      REQUIRE(std::isnan(Format::decode(Format::encode(wide[bits]))));
    } else {
      REQUIRE(Format::decode(bits) == wide[bits]);
      REQUIRE(back[bits] == bits);
    }
  }
}

TEST_CASE_TEMPLATE(
    "narrowing rounds to nearest, and ties to even", Format, Float16,
    BFloat16) {
  for (Bits low = 0; std::isfinite(Format::decode(low + 1)); ++low) {
    const auto tie =
        std::midpoint(Format::decode(low), Format::decode(low + 1));
    // Eight take the vector path, and the rest the scalar one.
    for (const int count : {1, 8}) {
      const auto narrowed = [&](float value) {
        const std::vector<float> values(count, value);
        std::vector<Bits> bits(count);
        narrow<Format>(values.data(), bits.data(), count);
        return bits[0];
      };
      REQUIRE(narrowed(std::nextafter(tie, 0.0F)) == low);
      REQUIRE(narrowed(tie) == low + low % 2);
      REQUIRE(narrowed(std::nextafter(tie, INFINITY)) == low + 1);
    }
  }
  CHECK(std::isinf(Float16::decode(Float16::encode(65520))));
}

#ifdef UNCUDA_VECTORS
TEST_CASE_TEMPLATE(
    "skinny products stay within their buffers", Format, Float16, BFloat16) {
  if (!has_vectors()) {
    return;
  }
  std::mt19937 random(0);
  const auto small = [&] { return static_cast<float>(random() % 7) - 3; };
  for (int round = 0; round < 300; ++round) {
    const auto pick = [&](int most) {
      return static_cast<std::int64_t>(1 + random() % most);
    };
    const std::int64_t rows = pick(20);
    const std::int64_t depth = pick(20);
    const std::int64_t count = pick(5);
    const bool by_rows = round % 2 == 0;
    std::vector<Bits> matrix(rows * depth);
    std::vector<float> vectors(count * depth);
    std::vector<float> sums(count * rows);
    std::ranges::generate(matrix, [&] { return Format::encode(small()); });
    std::ranges::generate(vectors, small);
    const SkinnyProduct product{matrix.data(), by_rows ? depth : rows, rows,
                                depth,         vectors.data(),         count,
                                sums.data()};
    by_rows ? multiply_rows<Format>(product)
            : multiply_columns<Format>(product);
    for (std::int64_t at = 0; at < count * rows; ++at) {
      const std::int64_t i = at % rows;
      float expected = 0;
      for (std::int64_t l = 0; l < depth; ++l) {
        expected +=
            Format::decode(matrix[by_rows ? i * depth + l : l * rows + i]) *
            vectors[at / rows * depth + l];
      }
      REQUIRE(sums[at] == expected);
    }
  }
}
#endif
