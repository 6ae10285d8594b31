// Arithmetic that rounds in a given direction.
#include <uncuda/kernels/instructions.h>

#include <array>
#include <cfenv>
#include <cmath>

namespace uncuda::kernels {
namespace {

// The compiler does not move volatile accesses past the changes of mode.
template <typename Result, typename Real, typename Compute>
Result in_mode(Rounding rounding, Real a, Real b, Real c, Compute compute) {
  constexpr std::array kModes{
      FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const volatile Real x = a;
  const volatile Real y = b;
  const volatile Real z = c;
  std::fesetround(kModes[static_cast<unsigned>(rounding)]);
  const volatile auto result = static_cast<Result>(compute(x, y, z));
  std::fesetround(FE_TONEAREST);
  return result;
}

template <typename Real>
Real compute_in_mode(
    Rounding rounding, Operation operation, Real a, Real b, Real c) {
  return in_mode<Real>(rounding, a, b, c, [operation](Real x, Real y, Real z) {
    switch (operation) {
      case Operation::kAdd:
        return x + y;
      case Operation::kMultiply:
        return x * y;
      case Operation::kFused:
        return std::fma(x, y, z);
      case Operation::kDivide:
        return x / y;
      default:
        return std::sqrt(x);
    }
  });
}

}  // namespace

float round_towards(
    Rounding rounding, Operation operation, float a, float b, float c) {
  return compute_in_mode(rounding, operation, a, b, c);
}

double round_towards(
    Rounding rounding, Operation operation, double a, double b, double c) {
  return compute_in_mode(rounding, operation, a, b, c);
}

float narrow_towards(Rounding rounding, double value) {
  return in_mode<float>(
      rounding, value, 0.0, 0.0, [](double x, double, double) { return x; });
}

}  // namespace uncuda::kernels
