// torch includes this in every .cu file. Where Thrust is not to be had, it has
// only what c10::complex uses.
#pragma once
#pragma GCC system_header

#if defined(__CUDA__) && __has_include_next(<thrust/complex.h>)
#include_next <thrust/complex.h>
#else
#include <complex>

namespace thrust {

// A type of its own, since c10::complex has overloads for both.
template <typename T>
struct complex : std::complex<T> {
  using std::complex<T>::complex;
  constexpr complex(const std::complex<T>& from) : std::complex<T>(from) {}
};

using std::abs, std::acos, std::acosh, std::asin, std::asinh, std::atan,
    std::atanh, std::cos, std::cosh, std::exp, std::log, std::log10, std::polar,
    std::sin, std::sinh, std::sqrt, std::tan, std::tanh;

template <typename T>
constexpr std::complex<T> standard(const complex<T>& number) {
  return number;
}

template <typename T>
constexpr T standard(const T& number) {
  return number;
}

template <typename Base, typename Exponent>
auto pow(const Base& base, const Exponent& exponent) {
  const auto power = std::pow(standard(base), standard(exponent));
  return complex<typename decltype(power)::value_type>(power);
}

}  // namespace thrust
#endif
