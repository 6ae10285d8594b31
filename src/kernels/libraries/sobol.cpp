#include "kernels/libraries/sobol.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <random>
#include <span>
#include <utility>

#include "kernels/libraries/sobol_initial.h"

namespace uncuda::kernels::random {
namespace {

// A polynomial over the field of two elements has a bit for each coefficient.
int degree_of(unsigned polynomial) {
  return static_cast<int>(std::bit_width(polynomial)) - 1;
}

unsigned power_of_x(unsigned exponent, unsigned modulus) {
  const auto times_x = [modulus](unsigned value) {
    return std::min(value << 1, (value << 1) ^ modulus);
  };
  unsigned result = 1;
  for (int bit = degree_of(exponent); bit >= 0; --bit) {
    unsigned squared = 0;
    for (int at = degree_of(result); at >= 0; --at) {
      squared = times_x(squared) ^ ((result >> at & 1) * result);
    }
    result = (exponent >> bit & 1) != 0 ? times_x(squared) : squared;
  }
  return result;
}

// Whether the powers of x pass through every remainder but 0.
bool is_primitive(unsigned polynomial) {
  const unsigned order = (1U << degree_of(polynomial)) - 1;
  if (power_of_x(order, polynomial) != 1) {
    return false;
  }
  unsigned rest = order;
  for (unsigned prime = 3; rest != 1; prime += 2) {
    prime = prime * prime > rest ? rest : prime;
    if (rest % prime == 0 && power_of_x(order / prime, polynomial) == 1) {
      return false;
    }
    while (rest % prime == 0) {
      rest /= prime;
    }
  }
  return true;
}

// The dimensions after the first take the primitive polynomials in order. Any
// odd initial numbers make a valid sequence, so past the table they are random.
template <typename Word>
std::vector<Word> plain_directions() {
  constexpr int kBits = 8 * sizeof(Word);
  std::vector<Word> all(std::size_t{kSobolDimensions} * kBits);
  for (int bit = 0; bit < kBits; ++bit) {
    all[bit] = Word{1} << (kBits - 1 - bit);
  }
  std::span<const std::uint16_t> published = kJoeKuoNumbers;
  std::mt19937 chance;
  unsigned polynomial = 1;
  for (Word* own = &all[kBits]; own != all.data() + all.size(); own += kBits) {
    do {
      polynomial += 2;
    } while (!is_primitive(polynomial));
    const int degree = degree_of(polynomial);
    for (int bit = 0; bit < degree; ++bit) {
      const Word number = published.empty() ? chance() | 1 : published[bit];
      own[bit] = number << (kBits - 1 - bit);
    }
    published = published.subspan(published.empty() ? 0 : degree);
    for (int bit = degree; bit < kBits; ++bit) {
      own[bit] = own[bit - degree] >> degree;
      for (int back = 1; back <= degree; ++back) {
        own[bit] ^= (polynomial >> (degree - back) & 1) * own[bit - back];
      }
    }
  }
  return all;
}

// Matousek's scrambling: each bit of a point is mixed into the lower ones at
// random, and then the point is shifted.
template <typename Word>
void scramble(SobolTable<Word>& table) {
  constexpr int kBits = 8 * sizeof(Word);
  std::mt19937_64 chance;
  for (unsigned dimension = 0; dimension < kSobolDimensions; ++dimension) {
    std::array<Word, kBits> images;
    for (int bit = 0; bit < kBits; ++bit) {
      images[bit] = static_cast<Word>((chance() | 1ULL << 63) >> (63 - bit));
    }
    for (Word& direction :
         std::span(&table.directions[std::size_t{dimension} * kBits], kBits)) {
      for (Word bits = std::exchange(direction, 0); bits != 0;
           bits &= bits - 1) {
        direction ^= images[std::countr_zero(bits)];
      }
    }
    table.shifts[dimension] = static_cast<Word>(chance());
  }
}

}  // namespace

template <typename Word>
SobolTable<Word>& SobolTable<Word>::get(bool is_scrambled) {
  static auto& plain = *new SobolTable{
      plain_directions<Word>(), std::vector<Word>(kSobolDimensions)};
  if (!is_scrambled) {
    return plain;
  }
  static auto& scrambled = *[] {
    auto* table = new SobolTable(plain);
    scramble(*table);
    return table;
  }();
  return scrambled;
}

template struct SobolTable<unsigned>;
template struct SobolTable<unsigned long long>;

}  // namespace uncuda::kernels::random
