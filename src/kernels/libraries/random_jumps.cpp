// Skips ahead in XORWOW and MRG32k3a. A step is linear in the state, so many
// steps are a power of its matrix.
#include <uncuda/cuda/curand_kernel.h>

#include <array>
#include <bit>
#include <cstring>
#include <vector>

namespace uncuda::kernels::random {
namespace {

// Over the field of two elements. Row i is what bit i of the state becomes.
struct XorwowMatrix {
  using State = std::array<unsigned, 5>;
  static constexpr int kLargestShift = 67;

  static XorwowMatrix step() {
    XorwowMatrix matrix{};
    for (int bit = 0; bit < 160; ++bit) {
      matrix.rows[bit][bit / 32] = 1U << (bit % 32);
      step_xorwow(matrix.rows[bit].data());
    }
    return matrix;
  }

  State applied_to(const State& state) const {
    State result{};
    for (int word = 0; word < 5; ++word) {
      for (unsigned bits = state[word]; bits != 0; bits &= bits - 1) {
        const State& row = rows[(32 * word) + std::countr_zero(bits)];
        for (int at = 0; at < 5; ++at) {
          result[at] ^= row[at];
        }
      }
    }
    return result;
  }

  std::array<State, 160> rows;
};

// Row i is what a 1 in word i of both halves of the state becomes.
struct MrgMatrix {
  using State = std::array<unsigned, 6>;
  static constexpr int kLargestShift = 127;

  static MrgMatrix step() {
    MrgMatrix matrix{};
    for (int word = 0; word < 3; ++word) {
      State& row = matrix.rows[word];
      row[word] = row[3 + word] = 1;
      step_mrg(row.data(), &row[3]);
    }
    return matrix;
  }

  State applied_to(const State& state) const {
    State result{};
    apply_half<0, kMrgFirstModulus>(state, result);
    apply_half<3, kMrgSecondModulus>(state, result);
    return result;
  }

  template <int first, Count modulus>
  void apply_half(const State& state, State& result) const {
    for (int at = first; at < first + 3; ++at) {
      for (int word = 0; word < 3; ++word) {
        result[at] =
            (result[at] + Count{state[first + word]} * rows[word][at]) %
            modulus;
      }
    }
  }

  std::array<State, 3> rows;
};

template <typename Matrix>
void jump_with(unsigned* words, Count count, int shift) {
  // For 1, 2, 4 and more steps. Never destroyed, as kernels may run at exit.
  static const auto& powers = *[] {
    auto* all = new std::vector{Matrix::step()};
    while (all->size() < Matrix::kLargestShift + 64) {
      Matrix squared = all->back();
      for (auto& row : squared.rows) {
        row = all->back().applied_to(row);
      }
      all->push_back(squared);
    }
    return all;
  }();
  typename Matrix::State state;
  std::memcpy(&state, words, sizeof state);
  for (; count != 0; count &= count - 1) {
    state = powers[shift + std::countr_zero(count)].applied_to(state);
  }
  std::memcpy(words, &state, sizeof state);
}

}  // namespace

void jump_xorwow(unsigned* five_words, Count count, int shift) {
  jump_with<XorwowMatrix>(five_words, count, shift);
}

void jump_mrg(unsigned* six_words, Count count, int shift) {
  jump_with<MrgMatrix>(six_words, count, shift);
}

}  // namespace uncuda::kernels::random
