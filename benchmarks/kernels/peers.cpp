// run.sh has the host compiler build these, at its best for this CPU.
#include "peers.h"

#include <math.h>

#include <algorithm>

// Kernels get glibc's vector form, which it offers only to -ffast-math.
#if defined(__GLIBC__) && defined(__x86_64__) && !defined(__clang__)
extern "C" __attribute__((simd("notinbranch"))) float expf(float) noexcept;
#endif

namespace openmp {

void saxpy(int n, float a, const float* x, float* y) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i)
    y[i] = a * x[i] + y[i];
}

void relu(int n, const float* x, float* y) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i)
    y[i] = x[i] > 0 ? x[i] : 0;
}

void sigmoid(int n, const float* x, float* y) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i)
    y[i] = 1 / (1 + expf(-x[i]));
}

void blur(int side, const float* x, float* y) {
#pragma omp parallel for
  for (int row = 0; row < side - 2; ++row) {
#pragma omp simd
    for (int column = 0; column < side - 2; ++column) {
      float sum = 0;
      for (int r = 0; r < 3; ++r)
        for (int c = 0; c < 3; ++c)
          sum += x[(row + r) * side + column + c];
      y[row * side + column] = sum / 9;
    }
  }
}

}  // namespace openmp

namespace by_hand {
namespace {

constexpr int kLanes = 32;

constexpr auto plus = [](float a, float b) { return a + b; };
constexpr auto larger = [](float a, float b) { return a > b ? a : b; };

// Folds `term(0)` to `term(n - 1)` in each lane, and then across the lanes.
template <typename Combine, typename Term>
float fold_row(int n, float start, Combine combine, Term term) {
  float lanes[kLanes];
  std::fill_n(lanes, kLanes, start);
  int first = 0;
  for (; first + kLanes <= n; first += kLanes) {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane)
      lanes[lane] = combine(lanes[lane], term(first + lane));
  }
#pragma omp simd
  for (int lane = 0; lane < n - first; ++lane)
    lanes[lane] = combine(lanes[lane], term(first + lane));
  for (int step = kLanes / 2; step > 0; step /= 2) {
    for (int lane = 0; lane < step; ++lane)
      lanes[lane] = combine(lanes[lane], lanes[lane + step]);
  }
  return lanes[0];
}

}  // namespace

void reduce(int blocks, const float* x, float* sums) {
  for (int block = 0; block < blocks; ++block) {
    float total = 0;
    for (int warp = 0; warp < 8; ++warp, x += kLanes) {
      float own[kLanes], got[kLanes];
      std::copy_n(x, kLanes, own);
      for (int step = kLanes / 2; step > 0; step /= 2) {
        for (int lane = 0; lane < kLanes; ++lane)
          got[lane] = own[lane + step < kLanes ? lane + step : lane];
        for (int lane = 0; lane < kLanes; ++lane)
          own[lane] += got[lane];
      }
      total += own[0];
    }
    sums[block] = total;
  }
}

void softmax(int rows, int n, const float* x, float* y) {
  for (int row = 0; row < rows; ++row, x += n, y += n) {
    const float top =
        fold_row(n, -INFINITY, larger, [=](int i) { return x[i]; });
    const float sum =
        fold_row(n, 0, plus, [=](int i) { return y[i] = expf(x[i] - top); });
#pragma omp simd
    for (int i = 0; i < n; ++i)
      y[i] /= sum;
  }
}

void layer_norm(
    int rows, int n, const float* x, const float* weight, const float* bias,
    float* y) {
  for (int row = 0; row < rows; ++row, x += n, y += n) {
    const float mean = fold_row(n, 0, plus, [=](int i) { return x[i]; }) / n;
    const float squares = fold_row(
        n, 0, plus, [=](int i) { return (x[i] - mean) * (x[i] - mean); });
    const float scale = 1 / sqrtf(squares / n + 1e-5f);
#pragma omp simd
    for (int i = 0; i < n; ++i)
      y[i] = scale * (x[i] - mean) * weight[i] + bias[i];
  }
}

}  // namespace by_hand
