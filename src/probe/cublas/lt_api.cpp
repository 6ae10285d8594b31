#include "probe/cublas/lt.h"

#include <algorithm>
#include <utility>

#include "probe/cublas/numbers.h"

namespace uncuda::probe::cublas::lt {
namespace {

constexpr int kMostAlgorithms = 1024;

int checked_compute_type(int type) {
#define UNCUDA_VALUE(value, name) value,
  constexpr std::array kKnown{UNCUDA_CUBLAS_COMPUTE_TYPES(UNCUDA_VALUE)};
#undef UNCUDA_VALUE
  require(
      std::ranges::count(kKnown, type) != 0,
      "compute_type must be one of the CUBLAS_COMPUTE_ constants, not " +
          std::to_string(type));
  return type;
}

int checked_scale_type(int type) {
  to_factor("alpha", 1, type);
  return type;
}

// Rows and columns.
using Size = std::pair<int, int>;

Size size_of(const Layout& layout, bool is_transposed = false) {
  const Shape& shape = layout.shape();
  return is_transposed ? Size(shape.columns, shape.rows)
                       : Size(shape.rows, shape.columns);
}

std::string spelled(const Size& size) {
  return std::to_string(size.first) + " by " + std::to_string(size.second);
}

void check_workspace(const Operands& on, std::size_t needed) {
  const std::string size =
      "workspace_size_bytes is " + std::to_string(on.workspace_bytes);
  require(
      on.workspace_bytes >= needed,
      size + ", but the algorithm needs " + std::to_string(needed));
  require(
      on.workspace_bytes == 0 || on.workspace.memory != nullptr,
      size + ", but workspace_ptr is null");
  const std::size_t room = on.workspace.bytes.value_or(on.workspace_bytes);
  require(
      on.workspace_bytes <= room,
      size + ", but the workspace has " + std::to_string(room));
}

}  // namespace

Operation::Operation(const Library& library, int compute_type, int scale_type)
    : library_(library),
      handle_(create(
          library, abi::cublasLtMatmulDescCreate,
          abi::cublasLtMatmulDescDestroy, checked_compute_type(compute_type),
          checked_scale_type(scale_type))),
      scale_type_(scale_type) {}

void Operation::set(int attribute, std::int32_t value) {
  const auto apply = [&] {
    call(
        library_, abi::cublasLtMatmulDescSetAttribute, handle(), attribute,
        &value, sizeof value);
  };
  switch (attribute) {
    case abi::kOperationOnA:
    case abi::kOperationOnB: {
      const bool is_a = attribute == abi::kOperationOnA;
      const bool is_transposed = transposes(is_a ? "transa" : "transb", value);
      apply();
      (is_a ? transposes_a_ : transposes_b_) = is_transposed;
      return;
    }
    case abi::kScaleType:
      checked_scale_type(value);
      apply();
      scale_type_ = value;
      return;
    case abi::kComputeType:
      checked_compute_type(value);
      break;
    case abi::kPointerMode:
      require(
          value == abi::kHostPointers,
          "the pointer mode must stay 0, since alpha and beta are on the host");
      break;
    case abi::kEpilogue:
      require(
          value == abi::kNoEpilogue || value == abi::kRelu ||
              value == abi::kGelu,
          "the epilogue must be CUBLASLT_EPILOGUE_DEFAULT, _RELU or _GELU, "
          "since the others need a pointer");
      break;
    default:
      break;
  }
  apply();
}

Layout::Layout(const Library& library, const Shape& shape)
    : shape_(shape),
      handle_(create(
          library, abi::cublasLtMatrixLayoutCreate,
          abi::cublasLtMatrixLayoutDestroy, shape.type, shape.rows,
          shape.columns, shape.stride)) {}

Preference::Preference(
    const Library& library, std::uint64_t max_workspace_bytes)
    : library_(library),
      handle_(create(
          library, abi::cublasLtMatmulPreferenceCreate,
          abi::cublasLtMatmulPreferenceDestroy)) {
  set_max_workspace_bytes(max_workspace_bytes);
}

void Preference::set_max_workspace_bytes(std::uint64_t bytes) const {
  call(
      library_, abi::cublasLtMatmulPreferenceSetAttribute, handle(),
      abi::kMaxWorkspaceBytes, &bytes, sizeof bytes);
}

void Product::check_shapes() const {
  const Size left = size_of(a, operation.transposes_a_);
  const Size right = size_of(b, operation.transposes_b_);
  const Size result(left.first, right.second);
  require(
      left.second == right.first && size_of(c) == result &&
          size_of(d) == result,
      "the layouts do not fit each other: op(A) is " + spelled(left) +
          ", op(B) is " + spelled(right) + ", C is " + spelled(size_of(c)) +
          " and D is " + spelled(size_of(d)));
}

Selection Product::select(
    const Preference& preference, std::int64_t count) const {
  require(
      1 <= count && count <= kMostAlgorithms,
      "requested_algo_count must be from 1 to " +
          std::to_string(kMostAlgorithms));
  check_shapes();
  Selection selection{};
  std::vector<abi::Heuristic>& found = selection.best_first;
  found.resize(static_cast<std::size_t>(count));
  int returned = 0;
  const int status = bind(library, abi::cublasLtMatmulAlgoGetHeuristic)(
      handle, operation.handle(), a.handle(), b.handle(), c.handle(),
      d.handle(), preference.handle(), static_cast<int>(count), found.data(),
      &returned);
  if (status != abi::kNotSupported) {
    check_status(abi::cublasLtMatmulAlgoGetHeuristic.name, status);
  }
  found.resize(status == 0 ? returned : 0);
  std::erase_if(found, [](const abi::Heuristic& it) { return it.status != 0; });
  if (found.empty()) {
    throw std::runtime_error("cuBLASLt has no algorithm for this product");
  }
  call(
      library, abi::cublasLtMatmulAlgoCheck, handle, operation.handle(),
      a.handle(), b.handle(), c.handle(), d.handle(), &found.front().algorithm,
      &selection.check);
  return selection;
}

void Product::start(const abi::Heuristic& chosen, const Operands& on) const {
  check_shapes();
  require_room("a_ptr", on.a, a.shape());
  require_room("b_ptr", on.b, b.shape());
  require_room("c_ptr", on.c, c.shape());
  require_room("d_ptr", on.d, d.shape());
  require(
      on.c.memory != on.d.memory || c.shape() == d.shape(),
      "c_ptr and d_ptr are the same, so their layouts must be too");
  check_workspace(on, chosen.workspace_bytes);
  const Factor alpha = to_factor("alpha", on.alpha, operation.scale_type_);
  const Factor beta = to_factor("beta", on.beta, operation.scale_type_);
  call(
      library, abi::cublasLtMatmul, handle, operation.handle(), &alpha,
      on.a.memory.get(), a.handle(), on.b.memory.get(), b.handle(), &beta,
      on.c.memory.get(), c.handle(), on.d.memory.get(), d.handle(),
      &chosen.algorithm, on.workspace.memory.get(), on.workspace_bytes,
      on.stream);
}

}  // namespace uncuda::probe::cublas::lt
