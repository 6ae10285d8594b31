#include "probe/cublas/runtime.h"

namespace uncuda::probe::cublas {
namespace {

Owned create_handle_on(
    const Device& device, const Library& library, Kind kind) {
  const Device::Use use(device);
  return create_handle(library, kind);
}

Device::Memory borrow(abi::Address address) {
  return {reinterpret_cast<void*>(address), [](const void*) {}};
}

Device::Memory place(const Device& device, const Matrix& matrix, bool is_fp8) {
  if (matrix.address) {
    return borrow(*matrix.address);
  }
  if (is_fp8) {
    const auto codes = to_e4m3(matrix.values);
    return device.upload(std::as_bytes(std::span(codes)));
  }
  return device.upload(std::as_bytes(std::span(matrix.values)));
}

Owned describe_operation(const Library& lt, const Gemm& gemm) {
  Owned operation = create(
      lt, abi::cublasLtMatmulDescCreate, abi::cublasLtMatmulDescDestroy,
      abi::kComputeFloat32, abi::kFloat32);
  const auto set = [&](int attribute, std::int32_t value) {
    call(
        lt, abi::cublasLtMatmulDescSetAttribute, operation.get(), attribute,
        &value, sizeof value);
  };
  set(abi::kOperationOnA, gemm.a.operation);
  set(abi::kOperationOnB, gemm.b.operation);
  return operation;
}

Owned describe_layout(const Library& lt, const Shape& shape, bool is_fp8) {
  return create(
      lt, abi::cublasLtMatrixLayoutCreate, abi::cublasLtMatrixLayoutDestroy,
      is_fp8 ? abi::kFloat8E4M3 : abi::kFloat32, shape.rows, shape.columns,
      shape.stride);
}

Owned describe_preference(const Library& lt, std::uint64_t workspace_bytes) {
  Owned preference = create(
      lt, abi::cublasLtMatmulPreferenceCreate,
      abi::cublasLtMatmulPreferenceDestroy);
  call(
      lt, abi::cublasLtMatmulPreferenceSetAttribute, preference.get(),
      abi::kMaxWorkspaceBytes, &workspace_bytes, sizeof workspace_bytes);
  return preference;
}

}  // namespace

Owned create_handle(const Library& library, Kind kind) {
  return kind == Kind::kLt
             ? create(library, abi::cublasLtCreate, abi::cublasLtDestroy)
             : create(library, abi::cublasCreate_v2, abi::cublasDestroy_v2);
}

Runtime::Runtime(Kind kind, std::span<const std::string> site_packages)
    : kind_(kind),
      library_(find_libraries(site_packages).require(kind)),
      handle_(create_handle_on(device_, library_, kind)) {}

Runtime::~Runtime() {
  try {
    const Device::Use use(device_);
    handle_.reset();
  } catch (const std::exception&) {
    handle_.reset();
  }
}

std::vector<float> Runtime::multiply(const Gemm& gemm) const {
  const Shapes shapes = validate(gemm);
  Matrix c = gemm.c;
  if (!c.address && c.values.empty()) {
    c.values.resize(static_cast<std::size_t>(shapes.c.stride) * gemm.n);
  }
  const Device::Use use(device_);
  const Operands operands{
      place(device_, gemm.a, gemm.is_fp8), place(device_, gemm.b, gemm.is_fp8),
      place(device_, c, false)};
  if (kind_ == Kind::kLt) {
    matmul(gemm, shapes, operands);
  } else {
    sgemm(gemm, shapes, operands);
  }
  if (!c.address) {
    device_.download(operands.c, std::as_writable_bytes(std::span(c.values)));
  }
  return std::move(c.values);
}

void Runtime::sgemm(
    const Gemm& gemm, const Shapes& shapes, const Operands& on) const {
  call(
      library_, abi::cublasSgemm_v2, handle_.get(), gemm.a.operation,
      gemm.b.operation, shapes.c.rows, shapes.c.columns,
      static_cast<int>(gemm.k), &gemm.alpha, static_cast<float*>(on.a.get()),
      shapes.a.stride, static_cast<float*>(on.b.get()), shapes.b.stride,
      &gemm.beta, static_cast<float*>(on.c.get()), shapes.c.stride);
  device_.synchronize();
}

void Runtime::matmul(
    const Gemm& gemm, const Shapes& shapes, const Operands& on) const {
  const Owned operation = describe_operation(library_, gemm);
  const Owned a = describe_layout(library_, shapes.a, gemm.is_fp8);
  const Owned b = describe_layout(library_, shapes.b, gemm.is_fp8);
  const Owned c = describe_layout(library_, shapes.c, false);
  const Owned preference = describe_preference(library_, gemm.workspace_bytes);

  abi::Heuristic best{};
  int count = 0;
  call(
      library_, abi::cublasLtMatmulAlgoGetHeuristic, handle_.get(),
      operation.get(), a.get(), b.get(), c.get(), c.get(), preference.get(), 1,
      &best, &count);
  if (count == 0 || best.status != 0) {
    throw std::runtime_error("cuBLASLt has no algorithm for this product");
  }

  const Device::Memory workspace = device_.allocate(best.workspace_bytes);
  call(
      library_, abi::cublasLtMatmul, handle_.get(), operation.get(),
      &gemm.alpha, on.a.get(), a.get(), on.b.get(), b.get(), &gemm.beta,
      on.c.get(), c.get(), on.c.get(), c.get(), &best.algorithm,
      workspace.get(), best.workspace_bytes, nullptr);
  device_.synchronize();
}

}  // namespace uncuda::probe::cublas
