// The direction vectors of Sobol's sequence.
#pragma once

#include <vector>

namespace uncuda::kernels::random {

inline constexpr unsigned kSobolDimensions = 20000;

template <typename Word>
struct SobolTable {
  // Made when it is first asked for, and never destroyed.
  static SobolTable& get(bool is_scrambled);

  // For each dimension, a vector for each bit.
  std::vector<Word> directions;
  // For each dimension. Zeros if it is not scrambled.
  std::vector<Word> shifts;
};

}  // namespace uncuda::kernels::random
