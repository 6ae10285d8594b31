// Fetches from texture objects.
#pragma once

#include <uncuda/kernels/sampler.h>

#include "channel_descriptor.h"
#include "texture_types.h"
#include "vector_types.h"

namespace uncuda::kernels {

inline const Sampler* sampler_of(unsigned long long object) {
  return reinterpret_cast<const Sampler*>(object);
}

template <typename T>
struct Texel {
  using Channel = typename ChannelOf<T>::Type;
  static constexpr int kCount = sizeof(T) / sizeof(Channel);
  static constexpr bool kIsFloat = std::is_same_v<Channel, float>;
  static_assert(
      (kIsFloat || std::is_integral_v<Channel>) && sizeof(Channel) <= 4,
      "a texture gives floats, or integers of up to 32 bits");

  static constexpr int key(Way way) {
    return key_of(way, kCount, sizeof(Channel));
  }

  template <typename Function>
  __attribute__((always_inline)) static T from_channels(const Function& get) {
    if constexpr (kCount == 1) {
      return T{get(0)};
    } else if constexpr (kCount == 2) {
      return T{get(0), get(1)};
    } else {
      return T{get(0), get(1), get(2), get(3)};
    }
  }

  static T copied(const unsigned char* from) {
    return from_channels(
        [=](int at) { return reinterpret_cast<const Channel*>(from)[at]; });
  }

  // `call` is given where the engine is to write.
  template <typename Call>
  __attribute__((always_inline)) static T from_engine(const Call& call) {
    std::conditional_t<kIsFloat, float, int> channels[4];
    call(channels);
    return from_channels(
        [&](int at) { return static_cast<Channel>(channels[at]); });
  }
};

// Along the first `kAxes` axes. A neighbour that has no weight is not read.
template <typename Stored, int kAxes>
__attribute__((always_inline)) inline float blended(
    const unsigned char* first, const std::ptrdiff_t* steps,
    const int* weights) {
  if constexpr (kAxes == 0) {
    return *reinterpret_cast<const Stored*>(first);
  } else {
    const int weight = weights[kAxes - 1];
    const float near = blended<Stored, kAxes - 1>(first, steps, weights);
    return weight == 0 ? near
                       : blend(
                             near,
                             blended<Stored, kAxes - 1>(
                                 first + steps[kAxes - 1], steps, weights),
                             weight);
  }
}

template <typename T, int kAxes>
__attribute__((always_inline)) inline T fetch(
    cudaTextureObject_t texture, float x, float y, float z, int layer) {
  using Result = Texel<T>;
  const Sampler& it = *sampler_of(texture);
  const std::ptrdiff_t* const steps = it.image.steps;
  const float u = x * it.scales[0] - it.shift;
  const float v = kAxes > 1 ? y * it.scales[1] - it.shift : 0;
  const float w = kAxes > 2 ? z * it.scales[2] - it.shift : 0;
  const bool is_inside = (u >= 0) & (u < it.limits[0]) &
                         (kAxes < 2 || ((v >= 0) & (v < it.limits[1]))) &
                         (kAxes < 3 || ((w >= 0) & (w < it.limits[2]))) &
                         (layer == 0 || static_cast<unsigned>(layer) <
                                            unsigned(it.image.sizes[2]));
  const int key = is_inside ? it.key : 0;
  const auto address = [&](int column, int row, int slice) {
    return it.image.data + column * steps[0] + row * steps[1] +
           (slice + layer) * steps[2];
  };
  if (key == Result::key(kCopy)) {
    return Result::copied(address(int(u), int(v), int(w)));
  }
  if constexpr (Result::kIsFloat) {
    if (key == Result::key(kScaleBytes)) {
      const unsigned char* const texel = address(int(u), int(v), int(w));
      return Result::from_channels([=](int at) { return texel[at] / 255.0F; });
    }
    if (key == Result::key(kBlendFloats) || key == Result::key(kBlendBytes)) {
      const int places[] = {in_256ths(u), in_256ths(v), in_256ths(w)};
      const int weights[] = {places[0] & 255, places[1] & 255, places[2] & 255};
      const unsigned char* const first =
          address(places[0] >> 8, places[1] >> 8, places[2] >> 8);
      if (key == Result::key(kBlendFloats)) {
        return Result::from_channels([&](int at) {
          return blended<float, kAxes>(first + 4 * at, steps, weights);
        });
      }
      return Result::from_channels([&](int at) {
        return blended<unsigned char, kAxes>(first + at, steps, weights) / 255;
      });
    }
  }
  return Result::from_engine(
      [&](void* out) { sample(&it, kAxes, x, y, z, layer, 0, out); });
}

template <typename T>
T fetch_at_level(
    cudaTextureObject_t texture, int axes, float3 at, int layer, float level) {
  return Texel<T>::from_engine([&](void* out) {
    sample(sampler_of(texture), axes, at.x, at.y, at.z, layer, level, out);
  });
}

template <typename T>
T fetch_by_slopes(
    cudaTextureObject_t texture, int axes, float3 at, int layer, float3 along_x,
    float3 along_y) {
  const float slopes[] = {along_x.x, along_x.y, along_x.z,
                          along_y.x, along_y.y, along_y.z};
  return fetch_at_level<T>(
      texture, axes, at, layer, level_for(sampler_of(texture), slopes));
}

template <typename T>
T fetch_from_cube(
    cudaTextureObject_t texture, float3 at, int layer, float level) {
  return Texel<T>::from_engine([&](void* out) {
    sample_cube(sampler_of(texture), at.x, at.y, at.z, layer, level, out);
  });
}

template <typename T>
T fetch_by_index(cudaTextureObject_t texture, int index) {
  const Sampler& it = *sampler_of(texture);
  if (it.key == Texel<T>::key(kCopy) &&
      static_cast<unsigned>(index) < unsigned(it.image.sizes[0])) {
    return Texel<T>::copied(it.image.data + sizeof(T) * index);
  }
  return Texel<T>::from_engine(
      [&](void* out) { sample_by_index(&it, index, out); });
}

template <typename T>
T fetch_four(cudaTextureObject_t texture, float x, float y, int channel) {
  return Texel<T>::from_engine(
      [&](void* out) { gather(sampler_of(texture), x, y, channel, out); });
}

}  // namespace uncuda::kernels

// Each also has a form that stores its result.
#define UNCUDA_ALL(...) __VA_ARGS__
#define UNCUDA_FETCH(name, parameters, ...)                              \
  template <typename T>                                                  \
  T name(cudaTextureObject_t texture, UNCUDA_ALL parameters) {           \
    return uncuda::kernels::__VA_ARGS__;                                 \
  }                                                                      \
  template <typename T>                                                  \
  void name(T* to, cudaTextureObject_t texture, UNCUDA_ALL parameters) { \
    *to = uncuda::kernels::__VA_ARGS__;                                  \
  }
#define UNCUDA_FETCHES(name, axes, parameters, point, layer, Slope, dx, dy) \
  UNCUDA_FETCH(                                                             \
      name, parameters, fetch<T, axes>(texture, UNCUDA_ALL point, layer))   \
  UNCUDA_FETCH(                                                             \
      name##Lod, (UNCUDA_ALL parameters, float level),                      \
      fetch_at_level<T>(texture, axes, {UNCUDA_ALL point}, layer, level))   \
  UNCUDA_FETCH(                                                             \
      name##Grad, (UNCUDA_ALL parameters, Slope a, Slope b),                \
      fetch_by_slopes<T>(                                                   \
          texture, axes, {UNCUDA_ALL point}, layer, {UNCUDA_ALL dx},        \
          {UNCUDA_ALL dy}))
#define UNCUDA_CUBE_FETCHES(name, layer, ...)                                \
  UNCUDA_FETCH(                                                              \
      name, (__VA_ARGS__), fetch_from_cube<T>(texture, {x, y, z}, layer, 0)) \
  UNCUDA_FETCH(                                                              \
      name##Lod, (__VA_ARGS__, float level),                                 \
      fetch_from_cube<T>(texture, {x, y, z}, layer, level))                  \
  template <typename T = void, typename... Arguments>                        \
  T name##Grad(Arguments...) {                                               \
    static_assert(                                                           \
        sizeof...(Arguments) == 0,                                           \
        #name "Grad cannot run on the virtual GPU; use " #name "Lod");       \
  }

UNCUDA_FETCHES(tex1D, 1, (float x), (x, 0, 0), 0, float, (a, 0, 0), (b, 0, 0))
UNCUDA_FETCHES(
    tex1DLayered, 1, (float x, int layer), (x, 0, 0), layer, float, (a, 0, 0),
    (b, 0, 0))
UNCUDA_FETCHES(
    tex2D, 2, (float x, float y), (x, y, 0), 0, float2, (a.x, a.y, 0),
    (b.x, b.y, 0))
UNCUDA_FETCHES(
    tex2DLayered, 2, (float x, float y, int layer), (x, y, 0), layer, float2,
    (a.x, a.y, 0), (b.x, b.y, 0))
UNCUDA_FETCHES(
    tex3D, 3, (float x, float y, float z), (x, y, z), 0, float4,
    (a.x, a.y, a.z), (b.x, b.y, b.z))
UNCUDA_CUBE_FETCHES(texCubemap, 0, float x, float y, float z)
UNCUDA_CUBE_FETCHES(
    texCubemapLayered, layer, float x, float y, float z, int layer)
UNCUDA_FETCH(tex1Dfetch, (int index), fetch_by_index<T>(texture, index))
UNCUDA_FETCH(
    tex2Dgather, (float x, float y, int channel = 0),
    fetch_four<T>(texture, x, y, channel))

#undef UNCUDA_CUBE_FETCHES
#undef UNCUDA_FETCHES
#undef UNCUDA_FETCH
#undef UNCUDA_ALL
