// From a generator's bits to uniform, normal, log-normal and Poisson numbers.
// Each takes as many bits as cuRAND's does.
#pragma once

#include "generators.h"

#define CURAND_2POW32_INV 0x1p-32F
#define CURAND_2POW32_INV_DOUBLE 0x1p-32
#define CURAND_2POW53_INV_DOUBLE 0x1p-53
#define CURAND_2PI 6.2831855F
#define CURAND_2POW32_INV_2PI (CURAND_2POW32_INV * CURAND_2PI)

// All are above 0, and at most 1.
inline float _curand_uniform(unsigned bits) {
  return static_cast<float>(bits) * 0x1p-32F + 0x1p-33F;
}
inline float _curand_uniform(unsigned long long bits) {
  return _curand_uniform(static_cast<unsigned>(bits >> 32));
}
inline float4 _curand_uniform4(uint4 bits) {
  return {
      _curand_uniform(bits.x), _curand_uniform(bits.y), _curand_uniform(bits.z),
      _curand_uniform(bits.w)};
}
inline double _curand_uniform_double(unsigned bits) {
  return (bits + 1.0) * 0x1p-32;
}
inline double _curand_uniform_double(unsigned long long bits) {
  return static_cast<double>(bits >> 11) * 0x1p-53 + 0x1p-54;
}
inline double _curand_uniform_double_hq(unsigned low, unsigned high) {
  using uncuda::kernels::random::Count;
  return _curand_uniform_double(Count{low} << 11 ^ Count{high} << 32);
}

namespace uncuda::kernels::random {

// The inverses of the two distribution functions.
double normal_quantile(double share);
unsigned poisson_quantile(double share, double lambda);

template <typename State, typename = void>
inline constexpr bool kIsSobol = false;
template <typename State>
inline constexpr bool kIsSobol<State, std::void_t<typename State::Bits>> = true;

// The method of Box and Muller.
inline float2 normal_pair(float uniform, float angle) {
  const float radius = sqrtf(-2 * logf(uniform));
  return {radius * sinf(angle), radius * cosf(angle)};
}
inline double2 normal_pair(double uniform, double turns) {
  const double radius = sqrt(-2 * log(uniform));
  const double angle = turns * 6.283185307179586;
  return {radius * sin(angle), radius * cos(angle)};
}
inline float2 normal_pair(unsigned first, unsigned second) {
  return normal_pair(
      _curand_uniform(first),
      static_cast<float>(second) * CURAND_2POW32_INV_2PI +
          CURAND_2POW32_INV_2PI / 2);
}

// By the quantile, since pairs would spoil a sequence's even spread. The upper
// half mirrors the lower, where small shares are exact.
template <typename Real, typename Word>
Real normal_of_point(Word point) {
  if constexpr (sizeof(Word) > sizeof(Real)) {
    return normal_of_point<Real>(static_cast<unsigned>(point >> 32));
  }
  constexpr int kDropped = sizeof(Word) == 8 ? 11 : 0;
  constexpr double kStep = sizeof(Word) == 8 ? 0x1p-53 : 0x1p-32;
  const bool is_upper = point >> (8 * sizeof(Word) - 1) != 0;
  const Word steps = static_cast<Word>(is_upper ? ~point : point) >> kDropped;
  const double below =
      normal_quantile((static_cast<double>(steps) + 0.5) * kStep);
  return static_cast<Real>(is_upper ? -below : below);
}

enum Spare { kNoSpare, kSpareNormal, kSpareLogNormal };

template <typename Real, typename MakePair>
Real one_of_pair(int& held, Real& spare, Spare kind, const MakePair& make) {
  if (held == kind) {
    held = kNoSpare;
    return spare;
  }
  const auto pair = make();
  held = kind;
  spare = pair.y;
  return pair.x;
}

inline unsigned poisson_of_normal(double normal, double lambda) {
  return static_cast<unsigned>(floor(sqrt(lambda) * normal + lambda + 0.5));
}

}  // namespace uncuda::kernels::random

inline float2 _curand_box_muller(unsigned first, unsigned second) {
  return uncuda::kernels::random::normal_pair(first, second);
}

// ---- Uniform ----

inline double curand_uniform_double(curandStateMRG32k3a* state) {
  return uncuda::kernels::random::step_mrg(state->s1, state->s2) *
         2.3283065498378288e-10;
}
inline double curand_uniform_double(curandStateXORWOW* state) {
  const unsigned low = curand(state);
  return _curand_uniform_double_hq(low, curand(state));
}
template <typename State>
double curand_uniform_double(State* state) {
  return _curand_uniform_double(curand(state));
}
inline float curand_uniform(curandStateMRG32k3a* state) {
  return static_cast<float>(curand_uniform_double(state));
}
template <typename State>
float curand_uniform(State* state) {
  return _curand_uniform(curand(state));
}
inline float4 curand_uniform4(curandStatePhilox4_32_10* state) {
  return _curand_uniform4(curand4(state));
}
inline double2 curand_uniform2_double(curandStatePhilox4_32_10* state) {
  const uint4 bits = curand4(state);
  return {
      _curand_uniform_double_hq(bits.x, bits.y),
      _curand_uniform_double_hq(bits.z, bits.w)};
}
inline double4 curand_uniform4_double(curandStatePhilox4_32_10* state) {
  const double2 first = curand_uniform2_double(state);
  const double2 second = curand_uniform2_double(state);
  return {first.x, first.y, second.x, second.y};
}

// ---- Normal ----

inline float2 curand_normal2(curandStateMRG32k3a* state) {
  const float first = curand_uniform(state);
  return uncuda::kernels::random::normal_pair(
      first, curand_uniform(state) * CURAND_2PI);
}
template <typename State>
float2 curand_normal2(State* state) {
  const unsigned first = curand(state);
  return _curand_box_muller(first, curand(state));
}
inline double2 curand_normal2_double(curandStatePhilox4_32_10* state) {
  const double2 pair = curand_uniform2_double(state);
  return uncuda::kernels::random::normal_pair(pair.x, pair.y);
}
template <typename State>
double2 curand_normal2_double(State* state) {
  const double first = curand_uniform_double(state);
  return uncuda::kernels::random::normal_pair(
      first, curand_uniform_double(state));
}
inline float4 curand_normal4(curandStatePhilox4_32_10* state) {
  const uint4 bits = curand4(state);
  const float2 first = _curand_box_muller(bits.x, bits.y);
  const float2 second = _curand_box_muller(bits.z, bits.w);
  return {first.x, first.y, second.x, second.y};
}
inline double4 curand_normal4_double(curandStatePhilox4_32_10* state) {
  const double2 first = curand_normal2_double(state);
  const double2 second = curand_normal2_double(state);
  return {first.x, first.y, second.x, second.y};
}

// The single and log-normal forms, for one precision.
#define UNCUDA_NORMALS(Real, suffix, exponential)                           \
  template <typename State>                                                 \
  Real curand_normal##suffix(State* state) {                                \
    using namespace uncuda::kernels::random;                                \
    if constexpr (kIsSobol<State>) {                                        \
      return normal_of_point<Real>(curand(state));                          \
    } else {                                                                \
      return one_of_pair(                                                   \
          state->boxmuller_flag##suffix, state->boxmuller_extra##suffix,    \
          kSpareNormal, [state] { return curand_normal2##suffix(state); }); \
    }                                                                       \
  }                                                                         \
  template <typename State>                                                 \
  Real##2 curand_log_normal2##suffix(State* state, Real mean, Real sigma) { \
    const Real##2 pair = curand_normal2##suffix(state);                     \
    return {                                                                \
        exponential(mean + sigma * pair.x),                                 \
        exponential(mean + sigma * pair.y)};                                \
  }                                                                         \
  inline Real##4 curand_log_normal4##suffix(                                \
      curandStatePhilox4_32_10* state, Real mean, Real sigma) {             \
    const Real##2 first = curand_log_normal2##suffix(state, mean, sigma);   \
    const Real##2 second = curand_log_normal2##suffix(state, mean, sigma);  \
    return {first.x, first.y, second.x, second.y};                          \
  }                                                                         \
  template <typename State>                                                 \
  Real curand_log_normal##suffix(State* state, Real mean, Real sigma) {     \
    using namespace uncuda::kernels::random;                                \
    if constexpr (kIsSobol<State>) {                                        \
      return exponential(mean + sigma * curand_normal##suffix(state));      \
    } else {                                                                \
      return one_of_pair(                                                   \
          state->boxmuller_flag##suffix, state->boxmuller_extra##suffix,    \
          kSpareLogNormal,                                                  \
          [=] { return curand_log_normal2##suffix(state, mean, sigma); });  \
    }                                                                       \
  }
UNCUDA_NORMALS(float, , expf)
UNCUDA_NORMALS(double, _double, exp)
#undef UNCUDA_NORMALS

// ---- Poisson ----

template <typename State>
unsigned curand_poisson(State* state, double lambda) {
  using namespace uncuda::kernels::random;
  if (kIsSobol<State> ? lambda >= 1000 : lambda > 4000) {
    return poisson_of_normal(curand_normal_double(state), lambda);
  }
  if (kIsSobol<State> || lambda >= 64) {
    return poisson_quantile(curand_uniform_double(state), lambda);
  }
  // Knuth's method.
  unsigned count = 0;
  for (float left = expf(static_cast<float>(lambda));
       (left *= curand_uniform(state)) > 1;) {
    ++count;
  }
  return count;
}
inline uint4 curand_poisson4(curandStatePhilox4_32_10* state, double lambda) {
  return {
      curand_poisson(state, lambda), curand_poisson(state, lambda),
      curand_poisson(state, lambda), curand_poisson(state, lambda)};
}
template <typename State>
unsigned curand_discrete(State* state, curandDiscreteDistribution_t poisson) {
  return curand_poisson(state, poisson->lambda);
}
inline uint4 curand_discrete4(
    curandStatePhilox4_32_10* state, curandDiscreteDistribution_t poisson) {
  return curand_poisson4(state, poisson->lambda);
}
