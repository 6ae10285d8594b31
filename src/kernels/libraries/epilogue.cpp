#include "kernels/libraries/epilogue.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <span>

#include "kernels/engine/per_thread.h"

namespace uncuda::kernels::blas {
namespace {

// cuBLASLt's GELU is the approximation by tanh. That is x times this logistic
// function.
constexpr float kGeluSlope = 2 * 0.7978845608F;
constexpr float kGeluCubic = 0.044715F;

float gelu_gate(float x) {
  return 1 / (1 + std::exp(-kGeluSlope * (x + kGeluCubic * x * x * x)));
}

float gelu_derivative(float x) {
  const float gate = gelu_gate(x);
  return gate +
         (x * gate * (1 - gate) * kGeluSlope * (1 + 3 * kGeluCubic * x * x));
}

void quantise(Quantising how, std::span<float> values) {
  if (how.largest != nullptr) {
    float largest = 0;
    for (const float value : values) {
      largest = std::max(largest, std::fabs(value));
    }
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    *how.largest = std::max(*how.largest, largest);
  }
  if (how.scale != nullptr) {
    for (float& value : values) {
      value *= *how.scale;
    }
  }
}

// The lowest bit of a byte is for its first row.
void use_mask(
    const Matrix& mask, bool is_written, Index batch, Region column,
    float* values) {
  const Index first_bit = (batch * mask.batch_step) +
                          (column.column * mask.column_step) + column.row;
  auto* const bytes = static_cast<std::uint8_t*>(const_cast<void*>(mask.data)) +
                      (first_bit / 8);
  for (Index row = 0; row < column.rows; ++row) {
    std::uint8_t& byte = bytes[row / 8];
    if (is_written) {
      byte = (row % 8 == 0 ? 0 : byte) | (values[row] > 0 ? 1 << (row % 8) : 0);
    } else if ((byte >> (row % 8) & 1) == 0) {
      values[row] = 0;
    }
  }
}

}  // namespace

void Epilogue::operator()(Index batch, Region column, float* values) const {
  struct Space : std::vector<float> {};
  auto& other = per_thread<Space>();
  other.resize(column.rows);
  const std::span all(values, column.rows);
  const auto update = [&](auto function) {
    std::ranges::transform(all, other, values, function);
  };
  if (has(CUBLASLT_EPILOGUE_BIAS)) {
    bias.at(batch).read(column, other.data());
    update(std::plus{});
  }
  if (has_mask()) {
    use_mask(auxiliary, has(CUBLASLT_EPILOGUE_RELU), batch, column, values);
  } else if (has(CUBLASLT_EPILOGUE_GELU_AUX)) {
    std::ranges::copy(all, other.begin());
    quantise(of_auxiliary, other);
    auxiliary.at(batch).write(column, other.data());
  } else if (has(CUBLASLT_EPILOGUE_DGELU)) {
    auxiliary.at(batch).read(column, other.data());
    update([](float value, float x) { return value * gelu_derivative(x); });
  }
  if (has(CUBLASLT_EPILOGUE_RELU)) {
    update([](float x, float) { return std::max(x, 0.0F); });
  } else if (has(CUBLASLT_EPILOGUE_GELU)) {
    update([](float x, float) { return x * gelu_gate(x); });
  }
  quantise(of_result, all);
}

}  // namespace uncuda::kernels::blas
