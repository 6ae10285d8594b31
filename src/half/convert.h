// Conversions between float32 and the two 16-bit types, which are held as bits.
#pragma once

#include <cstdint>

#include "half/vectors.h"

namespace uncuda::half {

#ifdef UNCUDA_VECTORS
// Both convert the whole vectors, and return how many values that was.
template <typename Format>
UNCUDA_VECTORS std::int64_t widen_groups(
    const Bits* from, float* to, std::int64_t count) {
  std::int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    store(to + at, load(Format{}, from + at));
  }
  return at;
}

template <typename Format>
UNCUDA_VECTORS std::int64_t narrow_groups(
    const float* from, Bits* to, std::int64_t count) {
  std::int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    store(Format{}, to + at, load(from + at));
  }
  return at;
}
#endif

template <typename Format>
void widen(const Bits* from, float* to, std::int64_t count) {
  std::int64_t at = 0;
#ifdef UNCUDA_VECTORS
  at = has_vectors() ? widen_groups<Format>(from, to, count) : 0;
#endif
  for (; at < count; ++at) {
    to[at] = Format::decode(from[at]);
  }
}

template <typename Format>
void narrow(const float* from, Bits* to, std::int64_t count) {
  std::int64_t at = 0;
#ifdef UNCUDA_VECTORS
  at = has_vectors() ? narrow_groups<Format>(from, to, count) : 0;
#endif
  for (; at < count; ++at) {
    to[at] = Format::encode(from[at]);
  }
}

}  // namespace uncuda::half
