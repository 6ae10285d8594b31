// A radix sort for a CPU, whose kernels have one thread in a block. CUB's own
// spend their time sharing out work among lanes, and take long to compile.
#pragma once

#include <cub/block/radix_rank_sort_operations.cuh>
#include <cub/util_type.cuh>

CUB_NAMESPACE_BEGIN
namespace uncuda_radix {

constexpr int kMostBits = 11;
// For fewer keys than `kPerChunk`, where clearing the counts would take longer.
constexpr int kMostBitsOfFew = 8;
constexpr size_t kPerChunk = size_t{1} << 15;
constexpr size_t kMostChunks = 64;
constexpr size_t kAlignment = 256;

template <typename Key, typename Value>
struct Arrays {
  Key* keys;
  Value* values;
};

// Orders the items by one digit of their keys, and is stable. The functions
// that loop stay out of the kernels, which keeps them plain scalar code.
template <bool kDescends, typename Key, typename Value>
struct Pass {
  __device__ unsigned digit(size_t at) const {
    using Bits = typename Traits<Key>::UnsignedBits;
    Bits key;
    memcpy(&key, from.keys + at, sizeof key);
    key = BaseDigitExtractor<Key>::ProcessFloatMinusZero(
        Traits<Key>::TwiddleIn(key));
    return static_cast<unsigned>((kDescends ? ~key : key) >> shift) &
           (digits - 1);
  }

  __device__ __attribute__((noinline)) void count(
      size_t begin, size_t end, size_t* counts) const {
    const Pass pass = *this;
    memset(counts, 0, digits * sizeof(size_t));
    for (size_t at = begin; at < end; ++at) {
      ++counts[pass.digit(at)];
    }
  }

  // `counts` has a row for each chunk of the items that start at `first`.
  __device__ __attribute__((noinline)) void move(
      size_t begin, size_t end, size_t first, const size_t* counts,
      unsigned chunk, unsigned chunks) const {
    const Pass pass = *this;
    size_t places[1 << kMostBits];
    for (unsigned each = 0; each < digits; ++each) {
      for (unsigned row = 0; row < chunks; ++row) {
        if (row == chunk) {
          places[each] = first;
        }
        first += counts[row * digits + each];
      }
    }
    for (size_t at = begin; at < end; ++at) {
      const size_t place = places[pass.digit(at)]++;
      memcpy(pass.to.keys + place, pass.from.keys + at, sizeof(Key));
      if constexpr (!std::is_same_v<Value, NullType>) {
        memcpy(pass.to.values + place, pass.from.values + at, sizeof(Value));
      }
    }
  }

  Arrays<Key, Value> from, to;
  unsigned shift, digits;
};

template <typename Pass>
__global__ void sort_chunks(
    Pass pass, size_t items, size_t* counts, bool moves) {
  const size_t begin = items * blockIdx.x / gridDim.x;
  const size_t end = items * (blockIdx.x + 1) / gridDim.x;
  if (moves) {
    pass.move(begin, end, 0, counts, blockIdx.x, gridDim.x);
  } else {
    pass.count(begin, end, counts + blockIdx.x * pass.digits);
  }
}

template <typename Pass, typename Begins, typename Ends>
__global__ void sort_segments(Pass pass, Begins begins, Ends ends) {
  __shared__ size_t counts[1 << kMostBitsOfFew];
  const long long begin = begins[blockIdx.x];
  const long long end = ends[blockIdx.x];
  if (begin < end) {
    pass.count(begin, end, counts);
    pass.move(begin, end, begin, counts, 0, 1);
  }
}

// The two kinds of range that are sorted.
struct Whole {
  template <typename Pass>
  void run(const Pass& pass, size_t* counts, cudaStream_t stream) const {
    for (const bool moves : {false, true}) {
      sort_chunks<<<chunks(), 1, 0, stream>>>(pass, items, counts, moves);
    }
  }
  int most_bits() const {
    return items < kPerChunk ? kMostBitsOfFew : kMostBits;
  }
  unsigned chunks() const {
    return std::min(items / kPerChunk + 1, kMostChunks);
  }

  size_t items;
};

template <typename Begins, typename Ends>
struct Segments {
  template <typename Pass>
  void run(const Pass& pass, size_t*, cudaStream_t stream) const {
    if (segments != 0) {
      sort_segments<<<segments, 1, 0, stream>>>(pass, begins, ends);
    }
  }
  int most_bits() const {
    return kMostBitsOfFew;
  }
  unsigned chunks() const {
    return 0;
  }

  size_t items;
  unsigned segments;
  Begins begins;
  Ends ends;
};

// Leaves the result in the current buffers. Unless it `may_overwrite` those
// that were current, they are the other two.
template <bool kDescends, typename Key, typename Value, typename Range>
cudaError_t sort(
    void* storage, size_t& bytes, DoubleBuffer<Key>& keys,
    DoubleBuffer<Value>& values, bool may_overwrite, const Range& range,
    int begin_bit, int end_bit, cudaStream_t stream) {
  const auto padded = [](size_t size) {
    return (size + kAlignment - 1) / kAlignment * kAlignment;
  };
  // It does not depend on the bits, which programs leave out when they ask.
  const size_t spare = may_overwrite ? 0 : range.items;
  const size_t keys_at =
      padded((range.chunks() * sizeof(size_t)) << range.most_bits());
  const size_t values_at = keys_at + padded(spare * sizeof(Key));
  const size_t needed =
      values_at + kAlignment +
      (std::is_same_v<Value, NullType> ? 0 : spare * sizeof(Value));
  if (storage == nullptr) {
    bytes = needed;
    return cudaSuccess;
  }
  if (bytes < needed) {
    return cudaErrorInvalidValue;
  }
  if (range.items == 0) {
    return cudaSuccess;
  }
  char* const start =
      reinterpret_cast<char*>(padded(reinterpret_cast<size_t>(storage)));
  const Arrays<Key, Value> given{keys.Current(), values.Current()};
  const Arrays<Key, Value> other{keys.Alternate(), values.Alternate()};
  const Arrays<Key, Value> own{
      reinterpret_cast<Key*>(start + keys_at),
      reinterpret_cast<Value*>(start + values_at)};
  const int bits =
      std::max(std::min<int>(end_bit, 8 * sizeof(Key)) - begin_bit, 0);
  int passes = std::max((bits + range.most_bits() - 1) / range.most_bits(), 1);
  // CUB does not promise to sort in place, but often does. The first pass must
  // then go to the spare arrays.
  if (given.keys == other.keys ||
      (given.values == other.values && given.values != nullptr)) {
    passes += passes % 2;
  }
  Pass<kDescends, Key, Value> pass{given, given, 0, 0};
  for (int done = 0; done < passes; ++done) {
    pass.from = pass.to;
    pass.to = may_overwrite ? (done % 2 == 0 ? other : given)
                            : ((passes - done) % 2 == 1 ? other : own);
    pass.shift = begin_bit + bits * done / passes;
    pass.digits = 1U << (bits * (done + 1) / passes - bits * done / passes);
    range.run(pass, reinterpret_cast<size_t*>(start), stream);
  }
  if (!may_overwrite || passes % 2 == 1) {
    keys.selector ^= 1;
    values.selector ^= 1;
  }
  return cudaPeekAtLastError();
}

template <bool kDescends, typename Key, typename Value, typename... Rest>
cudaError_t sort_copy(
    void* storage, size_t& bytes, const Key* keys_in, Key* keys_out,
    const Value* values_in, Value* values_out, const Rest&... rest) {
  DoubleBuffer<Key> keys(const_cast<Key*>(keys_in), keys_out);
  DoubleBuffer<Value> values(const_cast<Value*>(values_in), values_out);
  return sort<kDescends>(storage, bytes, keys, values, false, rest...);
}

}  // namespace uncuda_radix
CUB_NAMESPACE_END

// Hides the members of `Base` that have no decomposer and no environment. The
// including header says how their range is given.
#define UNCUDA_RADIX_SORTS(Base, Keys, Pairs, descends)                        \
  using Base::Keys;                                                            \
  using Base::Pairs;                                                           \
  template <typename Key, typename Value, UNCUDA_RANGE_TYPES>                  \
  CUB_RUNTIME_FUNCTION static cudaError_t Pairs(                               \
      void* storage, size_t& bytes, const Key* keys_in, Key* keys_out,         \
      const Value* values_in, Value* values_out, UNCUDA_RANGE_PARAMETERS,      \
      int begin = 0, int end = sizeof(Key) * 8, cudaStream_t stream = 0) {     \
    return uncuda_radix::sort_copy<descends>(                                  \
        storage, bytes, keys_in, keys_out, values_in, values_out,              \
        UNCUDA_RANGE, begin, end, stream);                                     \
  }                                                                            \
  template <typename Key, typename Value, UNCUDA_RANGE_TYPES>                  \
  CUB_RUNTIME_FUNCTION static cudaError_t Pairs(                               \
      void* storage, size_t& bytes, DoubleBuffer<Key>& keys,                   \
      DoubleBuffer<Value>& values, UNCUDA_RANGE_PARAMETERS, int begin = 0,     \
      int end = sizeof(Key) * 8, cudaStream_t stream = 0) {                    \
    return uncuda_radix::sort<descends>(                                       \
        storage, bytes, keys, values, true, UNCUDA_RANGE, begin, end, stream); \
  }                                                                            \
  template <typename Key, UNCUDA_RANGE_TYPES>                                  \
  CUB_RUNTIME_FUNCTION static cudaError_t Keys(                                \
      void* storage, size_t& bytes, const Key* keys_in, Key* keys_out,         \
      UNCUDA_RANGE_PARAMETERS, int begin = 0, int end = sizeof(Key) * 8,       \
      cudaStream_t stream = 0) {                                               \
    return uncuda_radix::sort_copy<descends, Key, NullType>(                   \
        storage, bytes, keys_in, keys_out, nullptr, nullptr, UNCUDA_RANGE,     \
        begin, end, stream);                                                   \
  }                                                                            \
  template <typename Key, UNCUDA_RANGE_TYPES>                                  \
  CUB_RUNTIME_FUNCTION static cudaError_t Keys(                                \
      void* storage, size_t& bytes, DoubleBuffer<Key>& keys,                   \
      UNCUDA_RANGE_PARAMETERS, int begin = 0, int end = sizeof(Key) * 8,       \
      cudaStream_t stream = 0) {                                               \
    DoubleBuffer<NullType> none;                                               \
    return uncuda_radix::sort<descends>(                                       \
        storage, bytes, keys, none, true, UNCUDA_RANGE, begin, end, stream);   \
  }
