// `tl.dot`. Its tiles are small and in the cache already, so a BLAS would spend
// much of its time packing them. Every size is a power of two.
#include <uncuda/kernels/tiles.h>

#include <cstring>

namespace uncuda::tiles {
namespace {

template <typename T>
struct Factors {
  Product sizes;
  const T *a, *b, *c;
  T* result;
};

// Keeps `kRows` rows of `kVectors` vectors of the result in registers.
template <typename T, I64 kBytes, I64 kRows, I64 kVectors>
[[gnu::always_inline]] inline void multiply_by_blocks(const Factors<T>& it) {
  using Vector [[gnu::vector_size(kBytes)]] = T;
  constexpr I64 kLanes = kBytes / sizeof(T);
  const auto [count, rows, columns, depth] = it.sizes;
  for (I64 column = 0; column < columns; column += kVectors * kLanes) {
    for (I64 row = 0; row < count * rows; row += kRows) {
      const I64 corner = (row * columns) + column;
      const T* a = it.a + (row * depth);
      const T* b = it.b + (row / rows * depth * columns) + column;
      const auto place = [&, columns = columns](I64 at) {
        return corner + (at / kVectors * columns) + (at % kVectors * kLanes);
      };
      // An array of the standard's would drop the vector's attribute.
      Vector sums[kRows * kVectors];  // NOLINT(modernize-avoid-c-arrays)
#pragma GCC unroll 16
      for (I64 at = 0; at < kRows * kVectors; ++at) {
        Vector start{};
        if (it.c != nullptr) {
          std::memcpy(&start, it.c + place(at), kBytes);
        }
        sums[at] = start;
      }
      for (I64 step = 0; step < depth; ++step, ++a, b += columns) {
#pragma GCC unroll 16
        for (I64 at = 0; at < kRows * kVectors; ++at) {
          Vector across;
          std::memcpy(&across, b + (at % kVectors * kLanes), kBytes);
          sums[at] += a[at / kVectors * depth] * across;
        }
      }
#pragma GCC unroll 16
      for (I64 at = 0; at < kRows * kVectors; ++at) {
        const Vector sum = sums[at];
        std::memcpy(it.result + place(at), &sum, kBytes);
      }
    }
  }
}

// For a processor whose vectors have `kBytes`. Only the widest have 32 of them.
template <typename T, I64 kBytes>
[[gnu::always_inline]] inline void multiply_with(const Factors<T>& it) {
  const I64 vectors = it.sizes.columns * I64{sizeof(T)} / kBytes;
  if (kBytes == 64 && vectors >= 4 && it.sizes.rows >= 4) {
    multiply_by_blocks<T, kBytes, 4, 4>(it);
  } else if (vectors >= 2 && it.sizes.rows >= 4) {
    multiply_by_blocks<T, kBytes, 4, 2>(it);
  } else if (vectors >= 1 && it.sizes.rows >= 8) {
    multiply_by_blocks<T, kBytes, 8, 1>(it);
  } else if (vectors >= 1) {
    multiply_by_blocks<T, kBytes, 1, 1>(it);
  } else {
    multiply_by_blocks<T, sizeof(T), 1, 1>(it);
  }
}

#ifdef __x86_64__
template <typename T>
[[gnu::target("avx512f")]] void multiply_with_avx512(const Factors<T>& it) {
  multiply_with<T, 64>(it);
}

template <typename T>
[[gnu::target("avx2,fma")]] void multiply_with_avx2(const Factors<T>& it) {
  multiply_with<T, 32>(it);
}
#endif

template <typename T>
void multiply_here(const Factors<T>& it) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) {
    multiply_with_avx512(it);
    return;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    multiply_with_avx2(it);
    return;
  }
#endif
  multiply_with<T, 16>(it);
}

}  // namespace

void multiply(
    Product sizes, const F32* a, const F32* b, const F32* c, F32* result) {
  multiply_here<F32>({sizes, a, b, c, result});
}

void multiply(
    Product sizes, const F64* a, const F64* b, const F64* c, F64* result) {
  multiply_here<F64>({sizes, a, b, c, result});
}

// Without a sign, so that sums may wrap.
void multiply(
    Product sizes, const I32* a, const I32* b, const I32* c, I32* result) {
  const auto plain = [](const I32* it) {
    return reinterpret_cast<const U32*>(it);
  };
  multiply_here<U32>(
      {sizes, plain(a), plain(b), plain(c), reinterpret_cast<U32*>(result)});
}

}  // namespace uncuda::tiles
