#include "probe/cublas/calls.h"

#include <climits>
#include <string_view>

namespace uncuda::probe::cublas {
namespace {

std::string blas_status_name(int status) {
  switch (status) {
#define UNCUDA_CASE(value, name) \
  case value:                    \
    return #name " (" #value ")";
    UNCUDA_CUBLAS_STATUSES(UNCUDA_CASE)
#undef UNCUDA_CASE
    default:
      return "cuBLAS status " + std::to_string(status);
  }
}

}  // namespace

void check_status(const char* function, int status) {
  if (status != 0) {
    const bool is_blas = std::string_view(function).starts_with("cublas");
    throw std::runtime_error(
        std::string(function) + " failed: " +
        (is_blas ? blas_status_name(status)
                 : "CUDA error " + std::to_string(status)));
  }
}

void require(bool condition, const std::string& message) {
  if (!condition) {
    throw std::invalid_argument(message);
  }
}

int within(const std::string& name, std::int64_t value, int least) {
  require(
      least <= value && value <= INT_MAX,
      name + " must be from " + std::to_string(least) + " to " +
          std::to_string(INT_MAX) + ", not " + std::to_string(value));
  return static_cast<int>(value);
}

}  // namespace uncuda::probe::cublas
