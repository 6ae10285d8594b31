// The matrix product of tensor cores, for `mma` and `wmma`.
#pragma once

#include "floats.h"
#include "warps.h"

namespace uncuda::ptx {

struct Place {
  unsigned row, column;
};

// Where a lane's element `at` lies in D = A * B + C, as PTX lays `mma` out.
// A register holds `kPacked` elements of A or B.
template <unsigned kM, unsigned kN, unsigned kK, unsigned kPacked>
struct Tiling {
  static constexpr unsigned kInA = kM * kK / 32;
  static constexpr unsigned kInB = kK * kN / 32;
  static constexpr unsigned kInC = kM * kN / 32;

  static Place in_a(unsigned lane, unsigned at) {
    const unsigned word = at / kPacked;
    return {
        lane / 4 + word % (kM / 8) * 8,
        (word / (kM / 8) * 4 + lane % 4) * kPacked + at % kPacked};
  }
  static Place in_b(unsigned lane, unsigned at) {
    constexpr unsigned kWords = kK / 4 / kPacked;
    const unsigned word = at / kPacked;
    return {
        (word % kWords * 4 + lane % 4) * kPacked + at % kPacked,
        lane / 4 + word / kWords * 8};
  }
  static Place in_c(unsigned lane, unsigned at) {
    return {
        lane / 4 + at / 2 % (kM / 8) * 8,
        at / 2 / (kM / 8) * 8 + lane % 4 * 2 + at % 2};
  }

  // By element and then by lane, so that a loop over lanes is vectorised.
  template <typename Real>
  struct Tiles {
    Real a[kInA][32], b[kInB][32], product[kInC][32];
  };

  template <typename Real>
  __attribute__((noinline)) static void multiply(Tiles<Real>& tiles) {
    typedef Real Row __attribute__((vector_size(kN * sizeof(Real))));
    Real a[kM][kK];
    Row b[kK], product[kM];
    constexpr unsigned kMost = kInA > kInB ? kInA : kInB;
    for (unsigned at = 0; at < kMost; ++at) {
      for (unsigned lane = 0; lane < 32; ++lane) {
        if (const Place place = in_a(lane, at); at < kInA) {
          a[place.row][place.column] = tiles.a[at][lane];
        }
        if (const Place place = in_b(lane, at); at < kInB) {
          b[place.row][place.column] = tiles.b[at][lane];
        }
      }
    }
    for (unsigned row = 0; row < kM; ++row) {
      product[row] = Row{};
      for (unsigned k = 0; k < kK; ++k) {
        product[row] += a[row][k] * b[k];
      }
    }
    for (unsigned at = 0; at < kInC; ++at) {
      for (unsigned lane = 0; lane < 32; ++lane) {
        const Place place = in_c(lane, at);
        tiles.product[at][lane] = product[place.row][place.column];
      }
    }
  }

  // `a(at)` and `b(at)` give the lane's elements. Returns its part of A * B.
  template <typename Left, typename Right>
  static auto product(const Left& a, const Right& b) {
    using Real = decltype(+a(0));
    UNCUDA_SHARED Tiles<Real> by_warp[kernels::kMaxBlockThreads / 32];
    Tiles<Real>& tiles = by_warp[kernels::thread_rank() / 32];
    const unsigned lane = kernels::lane_id();
    for (unsigned at = 0; at < kInA; ++at) {
      tiles.a[at][lane] = a(at);
    }
    for (unsigned at = 0; at < kInB; ++at) {
      tiles.b[at][lane] = b(at);
    }
    __syncwarp();
    if (lane == 0) {
      multiply(tiles);
    }
    __syncwarp();
    Vector<Real, kInC> own;
    for (unsigned at = 0; at < kInC; ++at) {
      own.all[at] = tiles.product[at][lane];
    }
    return own;
  }
};

template <typename T, typename Words>
auto element_of(const Words& words, unsigned at) {
  constexpr unsigned kPacked = 8 * sizeof words.all[0] / bits_of<T>();
  return get<T>(words.all[at / kPacked] >> at % kPacked * bits_of<T>());
}

template <typename Real>
Real accumulated(Real sum, Real product, bool saturates) {
  if constexpr (std::is_integral_v<Real>) {
    return saturates ? clamped<int>(S64{sum} + product) : U32(sum) + product;
  } else {
    return sum + product;
  }
}

template <
    typename Result, typename Left, typename Right, typename Addend,
    Modes kModes, typename Word, size_t kWordsOfA, size_t kWordsOfB,
    size_t kWordsOfC>
auto multiply_matrices(
    const Vector<Word, kWordsOfA>& a, const Vector<Word, kWordsOfB>& b,
    const Vector<Word, kWordsOfC>& c) {
  constexpr unsigned kPacked = bits_of<Word>() / bits_of<Left>();
  using Shape =
      Tiling<8 * kWordsOfA / kWordsOfB, 8, 4 * kWordsOfB * kPacked, kPacked>;
  static_assert(
      Shape::kInC * bits_of<Addend>() == kWordsOfC * bits_of<Word>(),
      "the wrong size of vector");
  const auto product = Shape::product(
      [&a](unsigned at) { return element_of<Left>(a, at); },
      [&b](unsigned at) { return element_of<Right>(b, at); });
  constexpr unsigned kInWord = bits_of<Word>() / bits_of<Result>();
  Vector<Word, Shape::kInC / kInWord> d{};
  for (unsigned at = 0; at < Shape::kInC; ++at) {
    const auto sum = accumulated(
        element_of<Addend>(c, at), product.all[at],
        (kModes & is::satfinite_) != 0);
    d.all[at / kInWord] |=
        at_bit(at % kInWord * bits_of<Result>(), finish<Result, 0>(sum));
  }
  return d;
}

}  // namespace uncuda::ptx
