// The format of a texel, from its type.
#pragma once

#include "parts/arrays.h"

#ifdef __cplusplus
#include <type_traits>

namespace uncuda::kernels {

// The type of a vector's parts, or else the type itself.
template <typename T, typename = void>
struct ChannelOf {
  using Type = T;
};
template <typename T>
struct ChannelOf<T, std::void_t<decltype(T::x)>> {
  using Type = decltype(T::x);
};

inline cudaChannelFormatDesc format_of(
    int channels, int bits, cudaChannelFormatKind kind) {
  return {
      bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0,
      channels > 3 ? bits : 0, kind};
}

}  // namespace uncuda::kernels

template <typename T>
cudaChannelFormatDesc cudaCreateChannelDesc() {
  // NOLINTNEXTLINE(readability-redundant-typename): C++17 needs it.
  using Channel = typename uncuda::kernels::ChannelOf<T>::Type;
  constexpr size_t kSize = sizeof(Channel);
  if (!std::is_arithmetic_v<Channel> || kSize > 4 || sizeof(T) == 3 * kSize) {
    return {0, 0, 0, 0, cudaChannelFormatKindNone};
  }
  return uncuda::kernels::format_of(
      sizeof(T) / kSize, 8 * kSize,
      std::is_floating_point_v<Channel> ? cudaChannelFormatKindFloat
      : std::is_signed_v<Channel>       ? cudaChannelFormatKindSigned
                                        : cudaChannelFormatKindUnsigned);
}

// The normalised kinds come in threes, of 1, 2 and 4 channels.
template <cudaChannelFormatKind kind>
cudaChannelFormatDesc cudaCreateChannelDesc() {
  constexpr int kAt = kind - cudaChannelFormatKindUnsignedNormalized8X1;
  return uncuda::kernels::format_of(
      kAt < 0 ? 1 : 1 << kAt % 3, kAt % 6 < 3 ? 8 : 16, kind);
}

#define UNCUDA_HALVES(suffix, count)                                          \
  inline cudaChannelFormatDesc cudaCreateChannelDescHalf##suffix() {          \
    return uncuda::kernels::format_of(count, 16, cudaChannelFormatKindFloat); \
  }
UNCUDA_HALVES(, 1)
UNCUDA_HALVES(1, 1)
UNCUDA_HALVES(2, 2)
UNCUDA_HALVES(4, 4)
#undef UNCUDA_HALVES
#endif
