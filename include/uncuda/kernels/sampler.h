// What a texture or surface object points to. It compiles as C++17.
#pragma once

#include <cstddef>

namespace uncuda::kernels {

// Texels in memory. The layers of an array and the faces of a cube are slices.
struct Image {
  unsigned char* data;
  // In bytes, between texels, rows and slices.
  std::ptrdiff_t steps[3];
  int sizes[3];
};

// A fetch away from the edges is inlined if it takes one of these ways.
enum Way { kNoWay, kCopy, kScaleBytes, kBlendFloats, kBlendBytes };

constexpr int key_of(Way way, int channels, int channel_bytes) {
  return (way * 64) + (channels * 8) + channel_bytes;
}

struct Sampler {
  // The largest level.
  Image image;
  // Its way, with the shape of the result.
  int key;
  // A coordinate times its scale, less `shift`, is a place among the texels. It
  // is away from the edges if it is from 0 to below its limit.
  float scales[3];
  float shift;
  float limits[3];
};

// The others are the engine's. Each writes four channels, as floats or as
// integers of 32 bits.
void sample(
    const Sampler* sampler, int axes, float x, float y, float z, int layer,
    float level, void* channels);
void sample_cube(
    const Sampler* sampler, float x, float y, float z, int layer, float level,
    void* channels);
void sample_by_index(const Sampler* sampler, int index, void* channels);
void gather(
    const Sampler* sampler, float x, float y, int channel, void* channels);
// From the changes of the three coordinates along x, and along y.
float level_for(const Sampler* sampler, const float* six_slopes);

// Filters weigh in 256ths.
inline int in_256ths(float place) {
  return static_cast<int>((place * 512) + 1) >> 1;
}

inline float blend(float first, float second, int weight) {
  const float share = static_cast<float>(weight) / 256;
  return weight == 0 ? first : ((1 - share) * first) + (share * second);
}

}  // namespace uncuda::kernels
