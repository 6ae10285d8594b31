// cuBLAS and cuBLASLt, against plain loops.
// flags: -lcublas -lcublasLt
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_fp8.h>

#include <cmath>
#include <complex>
#include <cstring>
#include <functional>

#include "expect.cuh"

#define EXPECT_BLAS(...) EXPECT((__VA_ARGS__) == CUBLAS_STATUS_SUCCESS)

using Complex = std::complex<double>;
using Elements = std::function<Complex(int, int)>;
constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, H = CUBLAS_OP_C;
constexpr auto kLower = CUBLAS_FILL_MODE_LOWER, kUpper = CUBLAS_FILL_MODE_UPPER;
constexpr auto kLeft = CUBLAS_SIDE_LEFT, kRight = CUBLAS_SIDE_RIGHT;

cublasHandle_t blas;
cublasLtHandle_t lt;

template <typename E>
Complex value_of(E element) {
  return static_cast<float>(element);
}
Complex value_of(double element) {
  return element;
}
Complex value_of(cuDoubleComplex element) {
  return {element.x, element.y};
}

// Of small whole numbers, which every type holds. Its columns have gaps.
template <typename E>
struct Matrix {
  Matrix(int rows, int columns) : rows(rows), columns(columns), ld(rows + 8) {
    data = managed<E>(ld * columns);
    before = managed<E>(ld * columns);
    for (int at = 0; at < ld * columns; ++at) {
      if constexpr (std::is_same_v<E, cuDoubleComplex>) {
        data[at] = {rand() % 5 - 2.0, rand() % 5 - 2.0};
      } else {
        data[at] = E(float(rand() % 5 - 2));
      }
    }
    keep();
  }
  void keep() {
    memcpy(before, data, sizeof(E) * ld * columns);
  }
  // As it was when last kept.
  Elements as(cublasOperation_t op = N) const {
    return [before = before, ld = ld, op](int i, int j) {
      const Complex it = value_of(before[op == N ? i + j * ld : j + i * ld]);
      return op == H ? conj(it) : it;
    };
  }
  // And the gaps are as they were.
  bool is(const Elements& wanted, double tolerance = 1e-9) {
    EXPECT_OK(cudaDeviceSynchronize());
    for (int at = 0; at < ld * columns; ++at) {
      const Complex right =
          at % ld < rows ? wanted(at % ld, at / ld) : value_of(before[at]);
      if (!(abs(value_of(data[at]) - right) <= tolerance * (1 + abs(right)))) {
        return false;
      }
    }
    keep();
    return true;
  }

  int rows, columns, ld;
  E *data, *before;
};

Elements product(Elements a, Elements b, int k) {
  return [=](int i, int j) {
    Complex sum;
    for (int at = 0; at < k; ++at) {
      sum += a(i, at) * b(at, j);
    }
    return sum;
  };
}
Elements sum(Complex alpha, Elements a, Complex beta, Elements b) {
  return [=](int i, int j) { return alpha * a(i, j) + beta * b(i, j); };
}
// The triangle `fill` of one, and the rest of the other.
Elements joined(cublasFillMode_t fill, Elements inside, Elements outside) {
  return [=](int i, int j) {
    return (fill == kLower ? i >= j : i <= j) ? inside(i, j) : outside(i, j);
  };
}
Elements real_diagonal(Elements a) {
  return [=](int i, int j) { return i == j ? a(i, j).real() : a(i, j); };
}
Complex zero(int, int) {
  return 0;
}

void general_products() {
  // Several tiles, and several panels for each.
  for (const auto [m, n, k] : {int3{261, 130, 3}, int3{3, 2, 17000}}) {
    Matrix<float> a(k, m), b(k, n), c(m, n);
    const float alpha = 2, beta = -1;
    EXPECT_BLAS(cublasSgemm(
        blas, T, N, m, n, k, &alpha, a.data, a.ld, b.data, b.ld, &beta, c.data, c.ld));
    EXPECT(c.is(sum(2, product(a.as(T), b.as(), k), -1, c.as())));
  }
  const cuDoubleComplex alpha{2, 1}, beta{0, -1};
  Matrix<cuDoubleComplex> a(7, 7), b(7, 7), c(5, 4), x(7, 1), y(5, 1);
  for (const auto first : {N, T, H}) {
    for (const auto second : {N, T, H}) {
      EXPECT_BLAS(cublasZgemm_64(
          blas, first, second, 5, 4, 6, &alpha, a.data, a.ld, b.data, b.ld, &beta, c.data, c.ld));
      EXPECT(c.is(sum({2, 1}, product(a.as(first), b.as(second), 6), {0, -1}, c.as())));
      EXPECT_BLAS(cublasZgeam(
          blas, first, second, 5, 4, &alpha, a.data, a.ld, &beta, b.data, b.ld, c.data, c.ld));
      EXPECT(c.is(sum({2, 1}, a.as(first), {0, -1}, b.as(second))));
    }
    EXPECT_BLAS(cublasZgemv(
        blas, first, first == N ? 5 : 7, first == N ? 7 : 5, &alpha, a.data, a.ld, x.data, -1,
        &beta, y.data, 1));
    const auto backwards = [&](int i, int) { return x.as()(6 - i, 0); };
    EXPECT(y.is(sum({2, 1}, product(a.as(first), backwards, 7), {0, -1}, y.as())));
  }
  EXPECT_BLAS(cublasZgerc(blas, 5, 4, &alpha, y.data, 1, x.data, 1, c.data, c.ld));
  EXPECT(c.is(sum({2, 1}, product(y.as(), x.as(H), 1), 1, c.as())));
  EXPECT_BLAS(cublasZdgmm(blas, kRight, 5, 4, a.data, a.ld, x.data, 2, c.data, c.ld));
  EXPECT(c.is([&](int i, int j) { return a.as()(i, j) * x.as()(2 * j, 0); }));
}

template <typename In, typename Out, typename Scale, typename Compute>
void mixed_product(cudaDataType in, cudaDataType out, Compute compute) {
  Matrix<In> a(8, 12), b(12, 8);
  Matrix<Out> c(8, 8);
  const Scale alpha(2.0F), beta(1.0F);
  // Two batches, with the same a.
  EXPECT_BLAS(cublasGemmStridedBatchedEx(
      blas, N, N, 8, 4, 12, &alpha, a.data, in, a.ld, 0, b.data, in, b.ld, 4 * b.ld, &beta,
      c.data, out, c.ld, 4 * c.ld, 2, compute, CUBLAS_GEMM_DEFAULT));
  EXPECT(c.is(sum(2, product(a.as(), b.as(), 12), 1, c.as())));
}

void pointers_and_graphs() {
  Matrix<double> a(3, 6), b(3, 3), c(3, 6);
  double** all = managed<double*>(6);
  for (int at = 0; at < 2; ++at) {
    all[at] = a.data + 3 * a.ld * at, all[2 + at] = b.data, all[4 + at] = c.data + 3 * c.ld * at;
  }
  const auto halves = [&](int i, int j) {
    return product([&](int i, int k) { return a.as()(i, j / 3 * 3 + k); }, b.as(), 3)(i, j % 3);
  };
  // With a beta of 0, what was there does not matter.
  c.data[0] = NAN;
  double* factors = managed<double>(2);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  EXPECT_OK(cudaStreamCreate(&stream));
  EXPECT_BLAS(cublasSetStream(blas, stream));
  EXPECT_BLAS(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
  EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  EXPECT_BLAS(cublasDgemmBatched(
      blas, N, N, 3, 3, 3, factors, all, a.ld, all + 2, b.ld, factors + 1, all + 4, c.ld, 2));
  EXPECT_OK(cudaStreamEndCapture(stream, &graph));
  EXPECT(std::isnan(c.data[0]));
  EXPECT_OK(cudaGraphInstantiate(&runnable, graph, 0));
  factors[0] = 3;
  EXPECT_OK(cudaGraphLaunch(runnable, stream));
  EXPECT(c.is(sum(3, halves, 0, zero)));
  EXPECT_BLAS(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
}

void structured(cublasFillMode_t fill) {
  const cuDoubleComplex alpha{2, 1}, beta{0, -1}, one{1, 0};
  const double real = 3;
  Matrix<cuDoubleComplex> a(6, 6), b(6, 6), c(6, 6), x(6, 1), y(6, 1);
  const Elements hermitian = real_diagonal(joined(fill, a.as(), a.as(H)));
  EXPECT_BLAS(cublasZhemm(
      blas, kRight, fill, 6, 6, &alpha, a.data, a.ld, b.data, b.ld, &beta, c.data, c.ld));
  EXPECT(c.is(sum({2, 1}, product(b.as(), hermitian, 6), {0, -1}, c.as())));
  EXPECT_BLAS(cublasZsymv(blas, fill, 6, &alpha, a.data, a.ld, x.data, 1, &one, y.data, 1));
  EXPECT(y.is(sum({2, 1}, product(joined(fill, a.as(), a.as(T)), x.as(), 6), 1, y.as())));
  EXPECT_BLAS(cublasZsyrk(blas, fill, T, 6, 4, &alpha, a.data, a.ld, &beta, c.data, c.ld));
  EXPECT(c.is(joined(fill, sum({2, 1}, product(a.as(T), a.as(), 4), {0, -1}, c.as()), c.as())));
  EXPECT_BLAS(cublasZher2k(
      blas, fill, H, 6, 4, &alpha, a.data, a.ld, b.data, b.ld, &real, c.data, c.ld));
  const Elements both =
      sum({2, 1}, product(a.as(H), b.as(), 4), {2, -1}, product(b.as(H), a.as(), 4));
  EXPECT(c.is(joined(fill, real_diagonal(sum(1, both, 3, c.as())), c.as())));
  EXPECT_BLAS(cublasZher(blas, fill, 6, &real, x.data, 1, c.data, c.ld));
  EXPECT(c.is(joined(fill, sum(3, product(x.as(), x.as(H), 1), 1, c.as()), c.as())));

  for (int at = 0; at < 6; ++at) {
    a.data[at * (a.ld + 1)].x = 4;
  }
  a.keep();
  EXPECT_BLAS(cublasZtrmv(blas, fill, N, CUBLAS_DIAG_NON_UNIT, 6, a.data, a.ld, x.data, 1));
  EXPECT(x.is(product(joined(fill, a.as(), zero), x.as(), 6)));
  // Solving undoes multiplying.
  for (const auto op : {N, T, H}) {
    for (const auto diagonal : {CUBLAS_DIAG_UNIT, CUBLAS_DIAG_NON_UNIT}) {
      for (const auto side : {kLeft, kRight}) {
        EXPECT_BLAS(cublasZtrmm(
            blas, side, fill, op, diagonal, 6, 6, &one, a.data, a.ld, b.data, b.ld, b.data, b.ld));
        EXPECT_BLAS(cublasZtrsm(
            blas, side, fill, op, diagonal, 6, 6, &beta, a.data, a.ld, b.data, b.ld));
        EXPECT(b.is(sum({0, -1}, b.as(), 0, zero)));
      }
    }
  }
}

void factors() {
  Matrix<double> a(5, 5), b(5, 5), c(5, 5);
  for (int at = 0; at < 5; ++at) {
    a.data[at * a.ld + 4 - at] = 9;
  }
  a.keep();
  double** all = managed<double*>(3);
  all[0] = a.data, all[1] = b.data, all[2] = c.data;
  int *pivots = managed<int>(5), *info = managed<int>(), status = -1;
  const double one = 1, none = 0;
  EXPECT_BLAS(cublasDgemm(blas, T, N, 5, 5, 5, &one, a.data, a.ld, b.data, b.ld, &none, c.data, c.ld));
  EXPECT_BLAS(cublasDgetrfBatched(blas, 5, all, a.ld, pivots, info, 1));
  EXPECT_BLAS(cublasDgetrsBatched(blas, T, 5, 5, all, a.ld, pivots, all + 2, c.ld, &status, 1));
  EXPECT(c.is(b.as()) && *info == 0 && status == 0 && pivots[0] == 5);
  EXPECT_BLAS(cublasDgetriBatched(blas, 5, all, a.ld, pivots, all + 2, c.ld, info, 1));
  EXPECT_BLAS(cublasDmatinvBatched(blas, 5, all + 2, c.ld, all + 1, b.ld, info, 1));
  EXPECT(b.is(a.as()));
  EXPECT_OK(cudaMemset(a.data + a.ld, 0, 5 * sizeof(double)));
  EXPECT_BLAS(cublasDgetrfBatched(blas, 5, all, a.ld, pivots, info, 1));
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(*info == 2);
}

void vectors() {
  constexpr int kCount = 20000;
  Matrix<float> x(kCount, 1), y(kCount, 1);
  const float three = 3, cosine = 0.6F, sine = 0.8F;
  float result = 0;
  int index = 0;
  EXPECT_BLAS(cublasSaxpy(blas, kCount, &three, x.data, -1, y.data, 1));
  EXPECT(y.is([&](int i, int) { return 3.0 * x.as()(kCount - 1 - i, 0) + y.as()(i, 0); }));
  EXPECT_BLAS(cublasSscal(blas, kCount / 2, &three, x.data, 2));
  EXPECT(x.is([&](int i, int) { return x.as()(i, 0) * (i % 2 == 0 ? 3.0 : 1.0); }));
  EXPECT_BLAS(cublasSdot(blas, kCount, x.data, 1, y.data, 1, &result));
  EXPECT(result == product(x.as(T), y.as(), kCount)(0, 0).real());
  EXPECT_BLAS(cublasSswap(blas, kCount, x.data, 1, y.data, 1));
  EXPECT_BLAS(cublasSrot(blas, kCount, y.data, 1, x.data, 1, &cosine, &sine));
  EXPECT(y.is(sum(0.6, x.as(), 0.8, y.as()), 1e-5));
  const float given[] = {1, 3e30F, 2, -4e30F, -0.5F, 0};
  EXPECT_BLAS(cublasSetVector(6, 4, given, 1, x.data, 1));
  EXPECT_BLAS(cublasSnrm2(blas, 2, x.data + 1, 2, &result));
  EXPECT(std::fabs(result / 5e30F - 1) < 1e-6);
  EXPECT_BLAS(cublasSasum(blas, 3, x.data, 2, &result));
  EXPECT(result == 3.5F);
  EXPECT_BLAS(cublasIsamax(blas, 6, x.data, 1, &index));
  EXPECT(index == 4);
  EXPECT_BLAS(cublasIsamin(blas, 3, x.data, 2, &index));
  EXPECT(index == 3);
  float back[4] = {};
  EXPECT_BLAS(cublasScopy(blas, 6, x.data, 1, y.data, 1));
  EXPECT_BLAS(cublasGetMatrix(1, 2, 4, y.data, 4, back, 3));
  EXPECT(back[0] == 1 && back[1] == 0 && back[3] == -0.5F);
  Matrix<cuDoubleComplex> z(9, 1), w(9, 1);
  cuDoubleComplex dot;
  EXPECT_BLAS(cublasZdotc(blas, 9, z.data, 1, w.data, 1, &dot));
  EXPECT(value_of(dot) == product(z.as(H), w.as(), 9)(0, 0));
}

void bad_arguments() {
  float one = 1, *a = managed<float>(16);
  const auto gemm = [&](cublasHandle_t handle, int m, int ld) {
    return cublasSgemm(handle, N, N, m, 2, 2, &one, a, ld, a, 2, &one, a + 8, 2);
  };
  EXPECT(gemm(nullptr, 2, 2) == CUBLAS_STATUS_NOT_INITIALIZED);
  EXPECT(gemm(blas, -1, 2) == CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(gemm(blas, 2, 1) == CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_BLAS(gemm(blas, 0, 2));
  EXPECT(cublasSgemv(blas, N, 2, 2, &one, a, 2, a, 0, &one, a, 1) == CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(
      cublasSgemmEx(blas, N, N, 2, 2, 2, &one, a, CUDA_R_16F, 2, a, CUDA_R_32F, 2, &one, a, CUDA_R_32F, 2) ==
      CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT(strcmp(cublasGetStatusName(CUBLAS_STATUS_INVALID_VALUE), "CUBLAS_STATUS_INVALID_VALUE") == 0);
}

template <typename E>
cublasLtMatrixLayout_t layout(const Matrix<E>& it, cudaDataType type, bool is_by_rows = false) {
  cublasLtMatrixLayout_t made;
  const cublasLtOrder_t order = is_by_rows ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL;
  EXPECT_BLAS(cublasLtMatrixLayoutCreate(
      &made, type, is_by_rows ? it.columns : it.rows, is_by_rows ? it.rows : it.columns, it.ld));
  EXPECT_BLAS(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, 4));
  return made;
}

double gelu(double x) {
  return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

void epilogues() {
  constexpr int m = 136, n = 8, k = 16;
  Matrix<float> a(m, k), b(k, n), d(m, n), bias(m, 1), saved(m, n), of_b(n, 1);
  cublasLtMatmulDesc_t how;
  cublasLtMatmulPreference_t preference;
  EXPECT_BLAS(cublasLtMatmulDescCreate(&how, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  EXPECT_BLAS(cublasLtMatmulPreferenceCreate(&preference));
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    EXPECT_BLAS(cublasLtMatmulDescSetAttribute(how, name, &value, sizeof value));
  };
  const auto la = layout(a, CUDA_R_32F), lb = layout(b, CUDA_R_32F), ld = layout(d, CUDA_R_32F);
  const float alpha = 0.25F, beta = 0;
  const auto run = [&](cublasLtEpilogue_t epilogue, void* auxiliary, int64_t step) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, auxiliary);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, step);
    cublasLtMatmulHeuristicResult_t best;
    int found = 0;
    EXPECT_BLAS(cublasLtMatmulAlgoGetHeuristic(lt, how, la, lb, ld, ld, preference, 1, &best, &found));
    EXPECT(found == 1);
    EXPECT_BLAS(cublasLtMatmul(
        lt, how, &alpha, a.data, la, b.data, lb, &beta, d.data, ld, d.data, ld, &best.algo,
        nullptr, 0, nullptr));
  };
  const auto plain = [&](int i, int j) { return product(a.as(), b.as(), k)(i, j).real() / 4; };
  const auto biased = [&](int i, int j) { return plain(i, j) + bias.as()(i, 0).real(); };
  const auto one = [](int, int) { return 1.0; };
  unsigned char* mask = managed<unsigned char>(256 / 8 * n);
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data);
  run(CUBLASLT_EPILOGUE_RELU_AUX_BIAS, mask, 256);
  EXPECT(d.is([&](int i, int j) { return fmax(biased(i, j), 0.0); }));
  run(CUBLASLT_EPILOGUE_DRELU, mask, 256);
  EXPECT(d.is([&](int i, int j) { return biased(i, j) > 0 ? plain(i, j) : 0; }));
  run(CUBLASLT_EPILOGUE_GELU_AUX_BIAS, saved.data, saved.ld);
  EXPECT(saved.is(biased) && d.is([&](int i, int j) { return gelu(biased(i, j)); }, 1e-5));
  run(CUBLASLT_EPILOGUE_DGELU_BGRAD, saved.data, saved.ld);
  const auto backward = [&](int i, int j) {
    const double x = saved.as()(i, j).real();
    return plain(i, j) * (gelu(x + 1e-5) - gelu(x - 1e-5)) / 2e-5;
  };
  EXPECT(d.is(backward, 1e-4) && bias.is(product(d.as(), one, n), 1e-4));
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, of_b.data);
  run(CUBLASLT_EPILOGUE_BGRADB, nullptr, 0);
  EXPECT(d.is(plain) && of_b.is(product(b.as(T), one, k)));
  EXPECT(cublasLtMatmulDescSetAttribute(how, CUBLASLT_MATMUL_DESC_TRANSA, &k, 2) == CUBLAS_STATUS_INVALID_VALUE);
  EXPECT(
      cublasLtMatmul(lt, how, &alpha, a.data, la, a.data, la, &beta, d.data, ld, d.data, ld, nullptr, nullptr, 0, nullptr) ==
      CUBLAS_STATUS_INVALID_VALUE);

  // By rows, all three are transposed.
  Matrix<float> c(m, n), turned(n, m);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT);
  EXPECT_BLAS(cublasLtMatmul(
      lt, how, &alpha, b.data, layout(b, CUDA_R_32F, true), a.data, layout(a, CUDA_R_32F, true),
      &alpha, c.data, layout(c, CUDA_R_32F, true), d.data, layout(d, CUDA_R_32F, true), nullptr,
      nullptr, 0, nullptr));
  EXPECT(d.is(sum(1, plain, 0.25, c.as())));
  cublasLtMatrixTransformDesc_t transform;
  EXPECT_BLAS(cublasLtMatrixTransformDescCreate(&transform, CUDA_R_32F));
  EXPECT_BLAS(cublasLtMatrixTransform(
      lt, transform, &alpha, d.data, ld, &beta, nullptr, nullptr, turned.data,
      layout(turned, CUDA_R_32F, true), nullptr));
  EXPECT(turned.is(sum(0.25, d.as(T), 0, zero)));

  Matrix<__nv_fp8_e4m3> tiny_a(24, 16), tiny_result(16, 16);
  Matrix<__nv_fp8_e5m2> tiny_b(24, 16);
  Matrix<half> unused(16, 16);
  float* scales = managed<float>(3);
  scales[0] = 8, scales[1] = 0.125F, scales[2] = 1e9;
  set(CUBLASLT_MATMUL_DESC_TRANSA, T);
  set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales);
  set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, scales + 1);
  set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, scales + 2);
  EXPECT_BLAS(cublasLtMatmul(
      lt, how, &alpha, tiny_a.data, layout(tiny_a, CUDA_R_8F_E4M3), tiny_b.data,
      layout(tiny_b, CUDA_R_8F_E5M2), &beta, unused.data, layout(unused, CUDA_R_16F),
      tiny_result.data, layout(tiny_result, CUDA_R_8F_E4M3), nullptr, nullptr, 0, nullptr));
  double largest = 0;
  EXPECT(tiny_result.is([&](int i, int j) {
    const double exact = 2 * product(tiny_a.as(T), tiny_b.as(), 24)(i, j).real();
    largest = fmax(largest, fabs(exact));
    return value_of(__nv_fp8_e4m3(exact / 8));
  }));
  EXPECT(scales[2] == largest);
}

int main() {
  EXPECT_BLAS(cublasCreate(&blas));
  EXPECT_BLAS(cublasLtCreate(&lt));
  general_products();
  mixed_product<half, half, half>(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
  mixed_product<half, float, float>(CUDA_R_16F, CUDA_R_32F, CUDA_R_32F);
  mixed_product<nv_bfloat16, nv_bfloat16, float>(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
  mixed_product<int8_t, int, int>(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  pointers_and_graphs();
  structured(kLower);
  structured(kUpper);
  factors();
  vectors();
  bad_arguments();
  epilogues();
  EXPECT_BLAS(cublasLtDestroy(lt));
  EXPECT_BLAS(cublasDestroy(blas));
  return passed();
}
