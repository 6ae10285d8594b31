// The inverse distribution functions that cuRAND's headers call.
#include <uncuda/cuda/curand_kernel.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace uncuda::kernels::random {

// For shares up to a half. Formula 26.2.23 of Abramowitz and Stegun is good to
// three digits, and each of Halley's steps triples that.
double normal_quantile(double share) {
  const double t = std::sqrt(-2 * std::log(share));
  double x = ((2.515517 + t * (0.802853 + t * 0.010328)) /
              (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))) -
             t;
  for (int step = 0; step < 2; ++step) {
    const double excess = (std::erfc(-x / std::numbers::sqrt2) / 2) - share;
    const double newton =
        excess * std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2);
    x -= newton / (1 + x * newton / 2);
  }
  return x;
}

unsigned poisson_quantile(double share, double lambda) {
  // The counts below this one have no share that a double could tell from 0.
  double count = std::floor(std::max(0.0, lambda - (9 * std::sqrt(lambda))));
  int sign = 0;
  double term = std::exp(
      (count == 0 ? 0 : count * std::log(lambda)) - lambda -
      lgamma_r(count + 1, &sign));
  double sum = term;
  while (sum < share && (count < lambda || term > 0x1p-53)) {
    term *= lambda / ++count;
    sum += term;
  }
  return static_cast<unsigned>(count);
}

}  // namespace uncuda::kernels::random
