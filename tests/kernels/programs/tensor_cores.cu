// Products by wmma, and by mma with ldmatrix. Small integers make each result exact.
// flags: -arch=compute_90
// ways: loops no-clang
#include <cuda_bf16.h>
#include <mma.h>

#include "expect.cuh"

using namespace nvcuda;

__host__ __device__ int a_at(int row, int k) {
  return (row * 7 + k * 3) % 11 - 5;
}
__host__ __device__ int b_at(int k, int column) {
  return (k * 5 + column * 2) % 7 - 3;
}
__host__ __device__ int product_at(int row, int column, int depth) {
  int sum = 0;
  for (int k = 0; k < depth; ++k) {
    sum += a_at(row, k) * b_at(k, column);
  }
  return sum;
}

// Each warp has a tile of rows. A is by rows, and B and D by columns.
template <int kM, int kN, int kK, typename Named, typename T, typename Sum>
__global__ void by_wmma(const T* a, const T* b, Sum* d) {
  const int row = threadIdx.x / 32 * kM;
  wmma::fragment<wmma::matrix_a, kM, kN, kK, Named, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, kM, kN, kK, Named, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, kM, kN, kK, Sum> sum;
  wmma::fill_fragment(sum, Sum(1));
  for (int k = 0; k < 32; k += kK) {
    wmma::load_matrix_sync(left, a + row * 32 + k, 32);
    wmma::load_matrix_sync(right, b + k, 32);
    wmma::mma_sync(sum, left, right, sum);
  }
  for (int at = 0; at < sum.num_elements; ++at) {
    sum.x[at] = sum.x[at] * Sum(2);
  }
  wmma::store_matrix_sync(d + row, sum, 2 * kM, wmma::mem_col_major);
}

template <int kM, int kN, int kK, typename T, typename Sum, typename Named = T>
void check_wmma() {
  T *a = managed<T>(2 * kM * 32), *b = managed<T>(kN * 32);
  Sum* d = managed<Sum>(2 * kM * kN);
  for (int at = 0; at < 2 * kM * 32; ++at) {
    a[at] = T(float(a_at(at / 32, at % 32)));
  }
  for (int at = 0; at < kN * 32; ++at) {
    b[at] = T(float(b_at(at % 32, at / 32)));
  }
  by_wmma<kM, kN, kK, Named><<<1, 64>>>(a, b, d);
  EXPECT_OK(cudaDeviceSynchronize());
  for (int at = 0; at < 2 * kM * kN; ++at) {
    EXPECT(float(d[at]) == 2 + 2 * product_at(at % (2 * kM), at / (2 * kM), 32));
  }
}

__device__ unsigned in_shared(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

// The usual way: both matrices by rows, so B is transposed as it is loaded.
__global__ void with_ldmatrix(float* d, int* wrong) {
  __shared__ alignas(16) __half a[16][16], b[16][8], copy[16][8];
  const int lane = threadIdx.x, group = lane / 4, column = lane % 4 * 2;
  for (int at = lane; at < 256; at += 32) {
    a[at / 16][at % 16] = a_at(at / 16, at % 16);
    b[at / 16][at % 8] = b_at(at / 16, at % 8);
  }
  __syncwarp();
  unsigned left[4], right[2], narrow[2] = {}, turned;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(left[0]), "=r"(left[1]), "=r"(left[2]), "=r"(left[3])
               : "r"(in_shared(&a[lane % 16][lane / 16 * 8])));
  asm volatile("ldmatrix.sync.aligned.x2.trans.m8n8.shared.b16 {%0, %1}, [%2];"
               : "=r"(right[0]), "=r"(right[1]) : "r"(in_shared(b[lane % 16])));
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %10, %10, %10};"
               : "=f"(d[group * 8 + column]), "=f"(d[group * 8 + column + 1]),
                 "=f"(d[64 + group * 8 + column]), "=f"(d[64 + group * 8 + column + 1])
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right[0]),
                 "r"(right[1]), "f"(1.0F));
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%0, %1};"
               : "+r"(narrow[0]), "+r"(narrow[1]) : "r"(left[0]), "r"(left[1]), "r"(right[0]));
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};"
               ::"r"(in_shared(copy[lane % 16])), "r"(narrow[0]), "r"(narrow[1]) : "memory");
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(turned) : "r"(left[0]));
  __syncwarp();
  atomicAdd(wrong, float(copy[lane / 2][lane % 8]) != product_at(lane / 2, lane % 8, 8));
  atomicAdd(wrong, __half2float(__ushort_as_half(turned >> 16)) != a_at(column + 1, group));
}

// The fragments are filled as the ISA's figures show.
__global__ void other_types(int* wrong) {
  const int group = threadIdx.x / 4, place = threadIdx.x % 4;
  const auto bytes_of_a = [](int row, int k) {
    return __byte_perm(__byte_perm(a_at(row, k), a_at(row, k + 1), 0x40),
                       __byte_perm(a_at(row, k + 2), a_at(row, k + 3), 0x40), 0x5410);
  };
  const auto bytes_of_b = [group](int k) {
    return __byte_perm(__byte_perm(b_at(k, group), b_at(k + 1, group), 0x40),
                       __byte_perm(b_at(k + 2, group), b_at(k + 3, group), 0x40), 0x5410);
  };
  int whole[4];
  float real[4] = {};
  double wide[2] = {};
  asm volatile("mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.s8.s32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {0, 0, 0, 0};"
               : "=r"(whole[0]), "=r"(whole[1]), "=r"(whole[2]), "=r"(whole[3])
               : "r"(bytes_of_a(group, 4 * place)), "r"(bytes_of_a(group + 8, 4 * place)),
                 "r"(bytes_of_a(group, 4 * place + 16)), "r"(bytes_of_a(group + 8, 4 * place + 16)),
                 "r"(bytes_of_b(4 * place)), "r"(bytes_of_b(4 * place + 16)));
  const auto tf32 = [](int value) { return __float_as_uint(value); };
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(real[0]), "+f"(real[1]), "+f"(real[2]), "+f"(real[3])
               : "r"(tf32(a_at(group, place))), "r"(tf32(a_at(group + 8, place))),
                 "r"(tf32(a_at(group, place + 4))), "r"(tf32(a_at(group + 8, place + 4))),
                 "r"(tf32(b_at(place, group))), "r"(tf32(b_at(place + 4, group))));
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(wide[0]), "+d"(wide[1])
               : "d"(double(a_at(group, place))), "d"(double(b_at(place, group))));
  for (int at = 0; at < 4; ++at) {
    const int row = group + at / 2 * 8, column = 2 * place + at % 2;
    atomicAdd(wrong, whole[at] != product_at(row, column, 32));
    atomicAdd(wrong, real[at] != product_at(row, column, 8));
    atomicAdd(wrong, wide[at % 2] != product_at(group, column, 4));
  }
}

int main() {
  check_wmma<16, 16, 16, __half, float>();
  check_wmma<32, 8, 16, __half, __half>();
  check_wmma<8, 32, 16, __nv_bfloat16, float>();
  check_wmma<16, 16, 8, float, float, wmma::precision::tf32>();
  check_wmma<16, 16, 16, signed char, int>();
  check_wmma<8, 8, 4, double, double>();

  float* d = managed<float>(128);
  int* wrong = managed<int>(2);
  with_ldmatrix<<<1, 32>>>(d, wrong);
  other_types<<<2, 32>>>(wrong + 1);
  EXPECT_OK(cudaDeviceSynchronize());
  for (int at = 0; at < 128; ++at) {
    EXPECT(d[at] == 1 + product_at(at / 8, at % 8, 16));
  }
  EXPECT(wrong[0] == 0);
  EXPECT(wrong[1] == 0);
  return passed();
}
