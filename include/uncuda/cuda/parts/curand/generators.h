// cuRAND's generators of bits: Marsaglia's XORWOW, L'Ecuyer's MRG32k3a, the
// Philox of Salmon and others, and Sobol's sequence. States have cuRAND's
// layout and seeding, so that a seed gives the same numbers.
#pragma once

#include "../../vector_types.h"

// The second of a pair of normal numbers waits here for the next call.
#define UNCUDA_SPARE_NORMALS \
  int boxmuller_flag;        \
  int boxmuller_flag_double; \
  float boxmuller_extra;     \
  double boxmuller_extra_double;

typedef struct curandStateXORWOW {
  unsigned d, v[5];
  UNCUDA_SPARE_NORMALS
} curandStateXORWOW_t, curandState_t, curandState;

typedef struct curandStateMRG32k3a {
  unsigned s1[3], s2[3];
  UNCUDA_SPARE_NORMALS
} curandStateMRG32k3a_t;

typedef struct curandStatePhilox4_32_10 {
  uint4 ctr, output;
  uint2 key;
  // Which word of `output` is next.
  unsigned STATE;
  UNCUDA_SPARE_NORMALS
} curandStatePhilox4_32_10_t;

#undef UNCUDA_SPARE_NORMALS

namespace uncuda::kernels::random {

using Count = unsigned long long;

// Both advance by `count` times 2 to the `shift` steps.
void jump_xorwow(unsigned* five_words, Count count, int shift);
void jump_mrg(unsigned* six_words, Count count, int shift);

inline constexpr Count kMrgFirstModulus = 4294967087;
inline constexpr Count kMrgSecondModulus = 4294944443;

inline void step_xorwow(unsigned* v) {
  const unsigned oldest = v[0] ^ (v[0] >> 2);
  for (int at = 0; at < 4; ++at) {
    v[at] = v[at + 1];
  }
  v[4] ^= (v[4] << 4) ^ oldest ^ (oldest << 1);
}

// From 1 to the first modulus.
inline unsigned step_mrg(unsigned* s1, unsigned* s2) {
  const auto first = static_cast<unsigned>(
      (1403580 * Count{s1[1]} + 810728 * (kMrgFirstModulus - s1[0])) %
      kMrgFirstModulus);
  const auto second = static_cast<unsigned>(
      (527612 * Count{s2[2]} + 1370589 * (kMrgSecondModulus - s2[0])) %
      kMrgSecondModulus);
  for (int at = 0; at < 2; ++at) {
    s1[at] = s1[at + 1];
    s2[at] = s2[at + 1];
  }
  s1[2] = first;
  s2[2] = second;
  return first - second + (first > second ? 0 : unsigned{kMrgFirstModulus});
}

// These two work on a copy, so that a local state can stay in registers.
inline void jump(curandStateXORWOW* state, Count count, int shift) {
  if (count != 0) {
    unsigned words[5];
    __builtin_memcpy(words, state->v, sizeof words);
    jump_xorwow(words, count, shift);
    __builtin_memcpy(state->v, words, sizeof words);
  }
}
inline void jump(curandStateMRG32k3a* state, Count count, int shift) {
  if (count != 0) {
    unsigned words[6];
    __builtin_memcpy(words, state, sizeof words);
    jump_mrg(words, count, shift);
    __builtin_memcpy(state, words, sizeof words);
  }
}

// Adds to the two halves of a counter of 128 bits.
inline uint4 advanced(uint4 counter, Count low, Count high) {
  const Count first = (Count{counter.y} << 32 | counter.x) + low;
  const Count second =
      (Count{counter.w} << 32 | counter.z) + high + (first < low ? 1 : 0);
  return {
      static_cast<unsigned>(first), static_cast<unsigned>(first >> 32),
      static_cast<unsigned>(second), static_cast<unsigned>(second >> 32)};
}

}  // namespace uncuda::kernels::random

// ---- XORWOW ----

inline unsigned curand(curandStateXORWOW* state) {
  uncuda::kernels::random::step_xorwow(state->v);
  return state->v[4] + (state->d += 362437);
}
inline void skipahead(unsigned long long count, curandStateXORWOW* state) {
  uncuda::kernels::random::jump(state, count, 0);
  state->d += 362437 * static_cast<unsigned>(count);
}
inline void skipahead_sequence(
    unsigned long long count, curandStateXORWOW* state) {
  uncuda::kernels::random::jump(state, count, 67);
}
inline void curand_init(
    unsigned long long seed, unsigned long long subsequence,
    unsigned long long offset, curandStateXORWOW* state) {
  const unsigned low = 1099087573U * (static_cast<unsigned>(seed) ^ 0xAAD26B49);
  const unsigned high =
      2591861531U * (static_cast<unsigned>(seed >> 32) ^ 0xF7DCEFDD);
  *state = {
      6615241 + low + high,
      {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high,
       5783321 + low},
      0,
      0,
      0,
      0};
  skipahead_sequence(subsequence, state);
  skipahead(offset, state);
}

// ---- MRG32k3a ----

inline unsigned curand(curandStateMRG32k3a* state) {
  return static_cast<unsigned>(static_cast<unsigned long long>(
      uncuda::kernels::random::step_mrg(state->s1, state->s2) *
      1.000000048662));
}
inline void skipahead(unsigned long long count, curandStateMRG32k3a* state) {
  uncuda::kernels::random::jump(state, count, 0);
}
inline void skipahead_subsequence(
    unsigned long long count, curandStateMRG32k3a* state) {
  uncuda::kernels::random::jump(state, count, 76);
}
inline void skipahead_sequence(
    unsigned long long count, curandStateMRG32k3a* state) {
  uncuda::kernels::random::jump(state, count, 127);
}
inline void curand_init(
    unsigned long long seed, unsigned long long subsequence,
    unsigned long long offset, curandStateMRG32k3a* state) {
  using namespace uncuda::kernels::random;
  const Count mixed = seed != 0 ? seed ^ 0xAAAAAAAA55555555 : 0x100000001;
  const Count halves[2] = {12345 * (mixed & 0xFFFFFFFF), 12345 * (mixed >> 32)};
  *state = {};
  for (int at = 0; at < 3; ++at) {
    state->s1[at] = static_cast<unsigned>(halves[at % 2] % kMrgFirstModulus);
    state->s2[at] =
        static_cast<unsigned>(halves[1 - at % 2] % kMrgSecondModulus);
  }
  skipahead_subsequence(subsequence, state);
  skipahead(offset, state);
}

// ---- Philox ----

inline uint4 curand_Philox4x32_10(uint4 counter, uint2 key) {
#ifdef __clang__
#pragma clang loop unroll(full)
#endif
  for (int round = 0; round < 10; ++round) {
    const unsigned long long first = 0xD2511F53ULL * counter.x;
    const unsigned long long second = 0xCD9E8D57ULL * counter.z;
    counter = {
        static_cast<unsigned>(second >> 32) ^ counter.y ^ key.x,
        static_cast<unsigned>(second),
        static_cast<unsigned>(first >> 32) ^ counter.w ^ key.y,
        static_cast<unsigned>(first)};
    key = {key.x + 0x9E3779B9, key.y + 0xBB67AE85};
  }
  return counter;
}

namespace uncuda::kernels::random {

inline void move(curandStatePhilox4_32_10* state, Count blocks, Count streams) {
  state->ctr = advanced(state->ctr, blocks, streams);
  state->output = curand_Philox4x32_10(state->ctr, state->key);
}

inline unsigned word_of(uint4 words, unsigned at) {
  return at < 2 ? (at == 0 ? words.x : words.y) : (at == 2 ? words.z : words.w);
}

}  // namespace uncuda::kernels::random

inline unsigned curand(curandStatePhilox4_32_10* state) {
  using namespace uncuda::kernels::random;
  const unsigned word = word_of(state->output, state->STATE);
  state->STATE = (state->STATE + 1) % 4;
  if (state->STATE == 0) {
    move(state, 1, 0);
  }
  return word;
}
inline uint4 curand4(curandStatePhilox4_32_10* state) {
  using namespace uncuda::kernels::random;
  const uint4 old = state->output;
  move(state, 1, 0);
  const uint4 next = state->output;
  const unsigned at = state->STATE;
  return {
      word_of(old, at), word_of({old.y, old.z, old.w, next.x}, at),
      word_of({old.z, old.w, next.x, next.y}, at),
      word_of({old.w, next.x, next.y, next.z}, at)};
}
inline void skipahead(
    unsigned long long count, curandStatePhilox4_32_10* state) {
  const unsigned words = state->STATE + static_cast<unsigned>(count % 4);
  state->STATE = words % 4;
  uncuda::kernels::random::move(state, count / 4 + words / 4, 0);
}
inline void skipahead_sequence(
    unsigned long long count, curandStatePhilox4_32_10* state) {
  uncuda::kernels::random::move(state, 0, count);
}
inline void curand_init(
    unsigned long long seed, unsigned long long subsequence,
    unsigned long long offset, curandStatePhilox4_32_10* state) {
  *state = {};
  state->key = {static_cast<unsigned>(seed), static_cast<unsigned>(seed >> 32)};
  state->STATE = static_cast<unsigned>(offset % 4);
  uncuda::kernels::random::move(state, offset / 4, subsequence);
}

// ---- Sobol ----

namespace uncuda::kernels::random {

template <typename Word>
struct Sobol {
  using Bits = Word;
  static constexpr int kBits = 8 * sizeof(Word);

  // In Gray's code, neighbouring points differ by one direction.
  Word next() {
    const Word point = x;
    x ^= direction_vectors[__builtin_ctzll(
        static_cast<Word>(~i) | Count{1} << (kBits - 1))];
    ++i;
    return point;
  }

  void go_to(Word index) {
    i = index;
    x = c;
    for (Word code = i ^ (i >> 1); code != 0; code &= code - 1) {
      x ^= direction_vectors[__builtin_ctzll(code)];
    }
  }

  void start(const Word* directions, Word scramble, Word index) {
    __builtin_memcpy(direction_vectors, directions, sizeof direction_vectors);
    c = scramble;
    go_to(index);
  }

  // The index, its point, and what scrambles every point.
  Word i, x, c;
  Word direction_vectors[kBits];
};

}  // namespace uncuda::kernels::random

#define UNCUDA_SOBOL(Plain, Scrambled, Word)                                \
  typedef struct Plain : uncuda::kernels::random::Sobol<Word> {             \
  } Plain##_t;                                                              \
  typedef struct Scrambled : uncuda::kernels::random::Sobol<Word> {         \
  } Scrambled##_t;                                                          \
  inline void curand_init(const Word* directions, Word offset, Plain* it) { \
    it->start(directions, 0, offset);                                       \
  }                                                                         \
  inline void curand_init(                                                  \
      const Word* directions, Word scramble, Word offset, Scrambled* it) {  \
    it->start(directions, scramble, offset);                                \
  }                                                                         \
  inline Word curand(uncuda::kernels::random::Sobol<Word>* it) {            \
    return it->next();                                                      \
  }
UNCUDA_SOBOL(curandStateSobol32, curandStateScrambledSobol32, unsigned)
UNCUDA_SOBOL(
    curandStateSobol64, curandStateScrambledSobol64, unsigned long long)
#undef UNCUDA_SOBOL

template <typename Pointer>
void skipahead(
    typename std::remove_pointer_t<Pointer>::Bits count, Pointer state) {
  state->go_to(state->i + count);
}
