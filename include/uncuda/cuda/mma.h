// `nvcuda::wmma`. A fragment's elements lie as in PTX's `mma`.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"

#ifdef __CUDACC__
UNCUDA_BEGIN_BOTH_SIDES

namespace nvcuda::wmma {

struct row_major;
struct col_major;
struct matrix_a;
struct matrix_b;
struct accumulator;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

inline float __float_to_tf32(float value) {
  using namespace uncuda::ptx;
  return copy_bits<float>(encoded<Tf32, is::rna_>(value));
}

template <
    typename Use, int kM, int kN, int kK, typename T, typename Layout = void>
class fragment {
  static constexpr bool kIsTf32 = std::is_same_v<T, precision::tf32>;
  static constexpr bool kIsA = std::is_same_v<Use, matrix_a>;
  static constexpr bool kIsB = std::is_same_v<Use, matrix_b>;

 public:
  using element_type = T;
  using storage_element_type = std::conditional_t<kIsTf32, float, T>;
  enum {
    num_elements = (kIsB ? kK : kM) * (kIsA ? kK : kN) / 32,
    num_storage_elements = num_elements,
  };

  using Tiling = uncuda::ptx::Tiling<
      kM, kN, kK,
      (3 + sizeof(storage_element_type)) / sizeof(storage_element_type)>;

  // From the start of a matrix in memory.
  static unsigned offset_of(unsigned at, unsigned stride, bool is_by_columns) {
    const unsigned lane = uncuda::kernels::lane_id();
    const auto [row, column] = kIsA   ? Tiling::in_a(lane, at)
                               : kIsB ? Tiling::in_b(lane, at)
                                      : Tiling::in_c(lane, at);
    return is_by_columns ? column * stride + row : row * stride + column;
  }

  auto value_of(unsigned at) const {
    if constexpr (kIsTf32) {
      return uncuda::ptx::get<uncuda::ptx::Tf32>(x[at]);
    } else if constexpr (std::is_same_v<T, __half>) {
      return __half2float(x[at]);
    } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
      return __bfloat162float(x[at]);
    } else {
      return +x[at];
    }
  }

  alignas(8) storage_element_type x[num_elements];
};

template <typename Fragment, typename Value>
void fill_fragment(Fragment& fragment, const Value& value) {
  for (auto& element : fragment.x) {
    element = value;
  }
}

template <typename Use, int kM, int kN, int kK, typename T, typename Layout>
void load_matrix_sync(
    fragment<Use, kM, kN, kK, T, Layout>& to,
    const typename fragment<Use, kM, kN, kK, T, Layout>::storage_element_type*
        from,
    unsigned stride,
    layout_t layout = std::is_same_v<Layout, col_major> ? mem_col_major
                                                        : mem_row_major) {
  __syncwarp();
  for (unsigned at = 0; at < to.num_elements; ++at) {
    to.x[at] = from[to.offset_of(at, stride, layout == mem_col_major)];
  }
  __syncwarp();
}

template <int kM, int kN, int kK, typename T>
void store_matrix_sync(
    T* to, const fragment<accumulator, kM, kN, kK, T>& from, unsigned stride,
    layout_t layout) {
  __syncwarp();
  for (unsigned at = 0; at < from.num_elements; ++at) {
    to[from.offset_of(at, stride, layout == mem_col_major)] = from.x[at];
  }
  __syncwarp();
}

template <
    int kM, int kN, int kK, typename Result, typename T, typename LayoutA,
    typename LayoutB, typename Addend>
void mma_sync(
    fragment<accumulator, kM, kN, kK, Result>& d,
    const fragment<matrix_a, kM, kN, kK, T, LayoutA>& a,
    const fragment<matrix_b, kM, kN, kK, T, LayoutB>& b,
    const fragment<accumulator, kM, kN, kK, Addend>& c,
    bool saturates = false) {
  const auto product =
      fragment<matrix_a, kM, kN, kK, T, LayoutA>::Tiling::product(
          [&a](unsigned at) { return a.value_of(at); },
          [&b](unsigned at) { return b.value_of(at); });
  for (unsigned at = 0; at < d.num_elements; ++at) {
    auto sum =
        uncuda::ptx::accumulated(c.value_of(at), product.all[at], saturates);
    if constexpr (std::is_same_v<decltype(sum), float>) {
      const float most = std::is_same_v<Result, __half> ? 65504 : __FLT_MAX__;
      sum = !saturates ? sum : sum != sum ? 0 : fminf(fmaxf(sum, -most), most);
    }
    if constexpr (std::is_same_v<Result, __half>) {
      d.x[at] = __float2half(sum);
    } else {
      d.x[at] = sum;
    }
  }
}

}  // namespace nvcuda::wmma

UNCUDA_END_BOTH_SIDES
#endif
