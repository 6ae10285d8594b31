#include "probe/cublas/calls.h"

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

}  // namespace uncuda::probe::cublas
