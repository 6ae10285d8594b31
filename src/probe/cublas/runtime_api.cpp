#include "probe/cublas/runtime.h"

#include "probe/cublas/lt.h"
#include "probe/cublas/numbers.h"

namespace uncuda::probe::cublas {
namespace {

Owned create_handle_on(
    const Device& device, const Library& library, Kind kind) {
  const Device::Use use(device);
  return create_handle(library, kind);
}

Region upload(const Device& device, std::span<const std::byte> bytes) {
  Region region{device.allocate(bytes.size()), bytes.size()};
  device.upload(region.memory, bytes);
  return region;
}

Region place(const Device& device, const Matrix& matrix, bool is_fp8) {
  if (matrix.region) {
    return *matrix.region;
  }
  if (is_fp8) {
    const auto codes = to_e4m3(matrix.values);
    return upload(device, std::as_bytes(std::span(codes)));
  }
  return upload(device, std::as_bytes(std::span(matrix.values)));
}

float* floats_in(const Region& region) {
  return static_cast<float*>(region.memory.get());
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
  if (!c.region && c.values.empty()) {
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
  if (!c.region) {
    device_.download(
        operands.c.memory, std::as_writable_bytes(std::span(c.values)));
  }
  return std::move(c.values);
}

void Runtime::sgemm(
    const Gemm& gemm, const Shapes& shapes, const Operands& on) const {
  call(
      library_, abi::cublasSgemm_v2, handle_.get(), gemm.a.operation,
      gemm.b.operation, shapes.c.rows, shapes.c.columns,
      static_cast<int>(gemm.k), &gemm.alpha, floats_in(on.a), shapes.a.stride,
      floats_in(on.b), shapes.b.stride, &gemm.beta, floats_in(on.c),
      shapes.c.stride);
  device_.synchronize();
}

void Runtime::matmul(
    const Gemm& gemm, const Shapes& shapes, const Operands& on) const {
  lt::Operation operation(library_, abi::kComputeFloat32, abi::kFloat32);
  operation.set(abi::kOperationOnA, gemm.a.operation);
  operation.set(abi::kOperationOnB, gemm.b.operation);
  const lt::Layout a(library_, shapes.a);
  const lt::Layout b(library_, shapes.b);
  const lt::Layout c(library_, shapes.c);
  const lt::Preference preference(library_, gemm.workspace_bytes);

  const lt::Product product{library_, handle(), operation, a, b, c, c};
  const abi::Heuristic best = product.select(preference, 1).best_first.front();
  const Region workspace{
      device_.allocate(best.workspace_bytes), best.workspace_bytes};
  product.start(
      best, {gemm.alpha, gemm.beta, on.a, on.b, on.c, on.c, workspace,
             best.workspace_bytes, nullptr});
  device_.synchronize();
}

}  // namespace uncuda::probe::cublas
