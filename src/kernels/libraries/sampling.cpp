// Texture fetches in full, by the rules in the appendix of CUDA's programming
// guide. The headers inline only the common ones.
#include <uncuda/cuda/parts/rounding.h>
#include <uncuda/kernels/engine.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/runtime/textures.h"

namespace uncuda::kernels {
namespace {

// Floats, or the bits of integers.
using Channels = std::array<float, 4>;

constexpr int kOutside = -1;

// The two texels that a place lies between, along one axis.
struct Neighbours {
  std::array<int, 2> at;
  int weight;
};

float from_srgb(float value) {
  return value <= 0.04045F ? value / 12.92F
                           : std::pow((value + 0.055F) / 1.055F, 2.4F);
}

template <typename Stored>
Channels decoded(const Texture& texture, const unsigned char* texel) {
  Channels channels{};
  for (int at = 0; at < texture.format.channels; ++at) {
    const Stored value = reinterpret_cast<const Stored*>(texel)[at];
    if (sizeof value == 4 || texture.how.readMode == cudaReadModeElementType) {
      channels[at] = std::bit_cast<float>(int{value});
    } else if (texture.format.is_float) {
      channels[at] = HalfFormat::decode(static_cast<std::uint16_t>(value));
    } else {
      constexpr auto kLargest = float(std::numeric_limits<Stored>::max());
      channels[at] = std::max(static_cast<float>(value) / kLargest, -1.0F);
      if (std::is_same_v<Stored, std::uint8_t> && texture.how.sRGB != 0 &&
          at < 3) {
        channels[at] = from_srgb(channels[at]);
      }
    }
  }
  return channels;
}

Channels texel_of(
    const Texture& texture, const Image& image, int x, int y, int z) {
  if (x == kOutside || y == kOutside || z == kOutside) {
    return std::bit_cast<Channels>(texture.how.borderColor);
  }
  const unsigned char* const texel = image.data + (x * image.steps[0]) +
                                     (y * image.steps[1]) +
                                     (z * image.steps[2]);
  const bool is_signed = texture.format.is_signed;
  switch (texture.format.channel_bytes) {
    case 1:
      return is_signed ? decoded<std::int8_t>(texture, texel)
                       : decoded<std::uint8_t>(texture, texel);
    case 2:
      return is_signed ? decoded<std::int16_t>(texture, texel)
                       : decoded<std::uint16_t>(texture, texel);
    default:
      return decoded<std::int32_t>(texture, texel);
  }
}

Neighbours neighbours(
    float coordinate, int size, cudaTextureAddressMode mode, bool is_normalised,
    bool blends) {
  if (mode == cudaAddressModeWrap) {
    coordinate -= std::floor(coordinate);
  } else if (mode == cudaAddressModeMirror) {
    coordinate = std::fabs(coordinate - (2 * std::floor((coordinate + 1) / 2)));
  }
  const auto length = static_cast<float>(size);
  float place =
      std::isnan(coordinate) ? 0 : coordinate * (is_normalised ? length : 1);
  place = std::clamp(blends ? place - 0.5F : place, -2.0F, length + 1);
  const float whole = std::floor(place);
  const int fraction = blends ? in_256ths(place - whole) : 0;
  const auto placed = [&](int index) {
    if (index >= 0 && index < size) {
      return index;
    }
    if (mode == cudaAddressModeBorder) {
      return kOutside;
    }
    // Without blending, only rounding leads past the end of a wrapped texture.
    return mode == cudaAddressModeWrap && blends
               ? (index + size) % size
               : std::clamp(index, 0, size - 1);
  };
  const int first = static_cast<int>(whole) + (fraction >> 8);
  return {{placed(first), placed(first + 1)}, fraction & 255};
}

// `get(1)` is called only if it has weight.
template <typename Get>
Channels mixed(int weight, const Get& get) {
  Channels channels = get(0);
  if (weight != 0) {
    std::ranges::transform(
        channels, get(1), channels.begin(),
        [=](float one, float other) { return blend(one, other, weight); });
  }
  return channels;
}

struct Fetch {
  Neighbours along(int axis, const Image& image, bool blends) const {
    const int size = image.sizes[axis];
    if (axis >= axes) {
      return {{axis == 2 ? std::clamp(layer, 0, size - 1) : 0}, 0};
    }
    return neighbours(
        point[axis], size,
        is_on_face ? cudaAddressModeClamp : texture.how.addressMode[axis],
        is_on_face || texture.how.normalizedCoords != 0, blends);
  }

  Channels in(const Image& image) const {
    const bool blends = texture.how.filterMode == cudaFilterModeLinear;
    const Neighbours x = along(0, image, blends);
    const Neighbours y = along(1, image, blends);
    const Neighbours z = along(2, image, blends);
    return mixed(z.weight, [&](int k) {
      return mixed(y.weight, [&](int j) {
        return mixed(x.weight, [&](int i) {
          return texel_of(texture, image, x.at[i], y.at[j], z.at[k]);
        });
      });
    });
  }

  void at_level(float level, void* out) const {
    const cudaTextureDesc& how = texture.how;
    int place = 0;
    if (texture.levels.size() > 1) {
      level = std::fmax(level + how.mipmapLevelBias, how.minMipmapLevelClamp);
      level = std::fmax(std::fmin(level, how.maxMipmapLevelClamp), 0.0F);
      level = std::fmin(level, static_cast<float>(texture.levels.size() - 1));
      place = in_256ths(
          how.mipmapFilterMode == cudaFilterModeLinear
              ? level
              : std::floor(level + 0.5F));
    }
    const Channels channels = mixed(place & 255, [&](int next) {
      return in(texture.levels[(place >> 8) + next]);
    });
    std::memcpy(out, &channels, sizeof channels);
  }

  const Texture& texture;
  int axes;
  std::array<float, 3> point;
  int layer;
  bool is_on_face = false;
};

const Texture& whole(const Sampler* sampler) {
  return *static_cast<const Texture*>(sampler);
}

}  // namespace

void sample(
    const Sampler* sampler, int axes, float x, float y, float z, int layer,
    float level, void* channels) {
  Fetch{whole(sampler), axes, {x, y, z}, layer}.at_level(level, channels);
}

void sample_cube(
    const Sampler* sampler, float x, float y, float z, int layer, float level,
    void* channels) {
  const float major = std::max({std::fabs(x), std::fabs(y), std::fabs(z)});
  const int face = std::fabs(z) == major   ? 4 + int{z < 0}
                   : std::fabs(y) == major ? 2 + int{y < 0}
                                           : int{x < 0};
  const float s = std::array{-z, z, x, x, x, -x}[face];
  const float t = std::array{-y, -y, z, -z, -y, -y}[face];
  const int cube =
      std::min(std::max(layer, 0), (sampler->image.sizes[2] / 6) - 1);
  Fetch{
      whole(sampler),
      2,
      {(s / major + 1) / 2, (t / major + 1) / 2},
      (6 * cube) + face,
      true}
      .at_level(level, channels);
}

void sample_by_index(const Sampler* sampler, int index, void* channels) {
  const Image& image = sampler->image;
  const Channels found = index >= 0 && index < image.sizes[0]
                             ? texel_of(whole(sampler), image, index, 0, 0)
                             : Channels{};
  std::memcpy(channels, &found, sizeof found);
}

// Anticlockwise, from the first texel of the second row.
void gather(
    const Sampler* sampler, float x, float y, int channel, void* channels) {
  const Fetch fetch{whole(sampler), 2, {x, y}, 0};
  const auto columns = fetch.along(0, sampler->image, true).at;
  const auto rows = fetch.along(1, sampler->image, true).at;
  const auto corner = [&](int i, int j) {
    return texel_of(
        fetch.texture, sampler->image, columns[i], rows[j], 0)[channel & 3];
  };
  const Channels found{corner(0, 1), corner(1, 1), corner(1, 0), corner(0, 0)};
  std::memcpy(channels, &found, sizeof found);
}

float level_for(const Sampler* sampler, const float* six_slopes) {
  if (whole(sampler).how.maxAnisotropy > 1) {
    fault(
        "anisotropic filtering cannot run on the virtual GPU; set "
        "maxAnisotropy "
        "to 1");
  }
  const auto length = [scales = sampler->scales](const float* slope) {
    return std::hypot(
        slope[0] * scales[0], slope[1] * scales[1], slope[2] * scales[2]);
  };
  return std::log2(std::max(length(six_slopes), length(six_slopes + 3)));
}

}  // namespace uncuda::kernels
