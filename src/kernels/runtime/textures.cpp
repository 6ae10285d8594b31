#include "kernels/runtime/textures.h"

#include <uncuda/cuda/parts/devices.h>

#include <map>
#include <memory>

#include "kernels/runtime/calls.h"

namespace uncuda::kernels {
namespace {

constexpr std::size_t kLongestRow = std::size_t{1} << 28;

// By their handles, which are their addresses.
struct Textures : std::map<unsigned long long, std::unique_ptr<Texture>> {};

const Texture& texture_of(unsigned long long handle) {
  need(lasting<Textures>().contains(handle));
  return *lasting<Textures>()[handle];
}

unsigned long long add_texture(Texture texture) {
  auto made = std::make_unique<Texture>(std::move(texture));
  const auto handle =
      reinterpret_cast<std::uintptr_t>(static_cast<Sampler*>(made.get()));
  lasting<Textures>()[handle] = std::move(made);
  return handle;
}

Texture over_memory(
    void* start, const cudaChannelFormatDesc& described, std::size_t width,
    std::size_t height, std::size_t pitch) {
  const Format format(described);
  const std::size_t texel = format.texel_bytes();
  need(
      start != nullptr && reinterpret_cast<std::uintptr_t>(start) % texel == 0);
  need(width - 1 < kLongestRow && height - 1 < kLongestRow);
  need(width * texel <= pitch && (height == 1 || pitch % texel == 0));
  const Image image{
      static_cast<unsigned char*>(start),
      {format.texel_bytes(), static_cast<std::ptrdiff_t>(pitch), 0},
      {static_cast<int>(width), static_cast<int>(height), 1}};
  return {{}, format, {image}, {}, {}, {}, {}};
}

Texture over_levels(std::span<const cudaArray> levels) {
  Texture texture{{}, Format(levels[0].format), {}, {}, {}, {}, {}};
  for (const cudaArray& level : levels) {
    texture.levels.push_back(level.image);
  }
  return texture;
}

Texture over(const cudaResourceDesc& resource) {
  const auto& [start, format, width, height, pitch] = resource.res.pitch2D;
  const auto& linear = resource.res.linear;
  switch (resource.resType) {
    case cudaResourceTypeArray:
      return over_levels({&array_of(resource.res.array.array), 1});
    case cudaResourceTypeMipmappedArray:
      return over_levels(mipmap_of(resource.res.mipmap.mipmap).levels);
    case cudaResourceTypeLinear:
      return over_memory(
          linear.devPtr, linear.desc,
          linear.sizeInBytes / Format(linear.desc).texel_bytes(), 1,
          linear.sizeInBytes);
    default:
      need(resource.resType == cudaResourceTypePitch2D);
      return over_memory(start, format, width, height, pitch);
  }
}

// A view may choose levels and layers.
void apply_view(Texture& texture, const cudaResourceViewDesc& view) {
  const Format& format = texture.format;
  const int size = format.channel_bytes / 2;
  const int family =
      format.is_float ? 5 + size : (2 * size) + int{format.is_signed};
  if (view.format != cudaResViewFormatNone &&
      view.format != 1 + (3 * family) + (format.channels / 2)) {
    unsupported(
        "a view of a texture in another format",
        "allocate the array in the format that is read");
  }
  need(texture.resource.resType <= cudaResourceTypeMipmappedArray);
  std::vector<Image>& levels = texture.levels;
  need(view.firstMipmapLevel <= view.lastMipmapLevel);
  need(view.lastMipmapLevel < levels.size());
  levels.resize(view.lastMipmapLevel + 1);
  levels.erase(levels.begin(), levels.begin() + view.firstMipmapLevel);
  const cudaResourceDesc& resource = texture.resource;
  const unsigned flags = resource.resType == cudaResourceTypeArray
                             ? resource.res.array.array->flags
                             : resource.res.mipmap.mipmap->levels[0].flags;
  if ((flags & cudaArrayLayered) != 0) {
    need(view.firstLayer <= view.lastLayer);
    need(view.lastLayer < static_cast<unsigned>(levels[0].sizes[2]));
    for (Image& level : levels) {
      level.data += view.firstLayer * level.steps[2];
      level.sizes[2] = static_cast<int>(view.lastLayer - view.firstLayer + 1);
    }
  }
  texture.view = view;
}

cudaTextureDesc effective(cudaTextureDesc how, const Texture& texture) {
  const Format& format = texture.format;
  if (texture.resource.resType == cudaResourceTypeLinear) {
    how.filterMode = cudaFilterModePoint;
  }
  for (cudaTextureAddressMode& mode : how.addressMode) {
    if (how.normalizedCoords == 0 && mode != cudaAddressModeBorder) {
      mode = cudaAddressModeClamp;
    }
  }
  if (format.is_float || format.is_normalised) {
    how.readMode = cudaReadModeNormalizedFloat;
  } else if (how.readMode == cudaReadModeNormalizedFloat) {
    need(format.channel_bytes < 4, cudaErrorInvalidNormSetting);
  } else {
    need(
        how.filterMode == cudaFilterModePoint &&
            (texture.levels.size() == 1 ||
             how.mipmapFilterMode == cudaFilterModePoint),
        cudaErrorInvalidFilterSetting);
  }
  if (how.seamlessCubemap != 0 && how.filterMode == cudaFilterModeLinear) {
    unsupported("filtering across a cubemap's edges", "clear seamlessCubemap");
  }
  return how;
}

// Tells inlined fetches what they can do by themselves.
void prepare(Texture& texture) {
  const cudaTextureDesc& how = texture.how;
  const Format& format = texture.format;
  const bool blends = how.filterMode == cudaFilterModeLinear;
  const bool gives_floats = how.readMode == cudaReadModeNormalizedFloat;
  Way way = kNoWay;
  if (!gives_floats || format.channel_bytes == 4) {
    way = blends ? kBlendFloats : kCopy;
  } else if (format.channel_bytes == 1 && !format.is_signed && how.sRGB == 0) {
    way = blends ? kBlendBytes : kScaleBytes;
  }
  const bool may_leave_first_level =
      texture.levels.size() > 1 &&
      (how.mipmapLevelBias > 0 || how.minMipmapLevelClamp > 0);
  texture.key = key_of(
      may_leave_first_level ? kNoWay : way, format.channels,
      gives_floats ? 4 : format.channel_bytes);
  texture.image = texture.levels[0];
  texture.shift = blends ? 0.5F : 0;
  for (int axis = 0; axis < 3; ++axis) {
    const auto size = static_cast<float>(texture.image.sizes[axis]);
    texture.scales[axis] = how.normalizedCoords != 0 ? size : 1;
    // Larger places would overflow as 256ths.
    texture.limits[axis] =
        std::min(blends ? size - 1 + (1.0F / 512) : size, 0x1p21F);
  }
}

}  // namespace
}  // namespace uncuda::kernels

using namespace uncuda::kernels;

cudaError_t cudaCreateTextureObject(
    cudaTextureObject_t* texture, const cudaResourceDesc* resource,
    const cudaTextureDesc* how, const cudaResourceViewDesc* view) {
  return attempt_locked([&] {
    given(texture) = 0;
    Texture made = over(given(resource));
    made.resource = *resource;
    made.given = given(how);
    if (view != nullptr) {
      apply_view(made, *view);
    }
    made.how = effective(*how, made);
    prepare(made);
    *texture = add_texture(std::move(made));
  });
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) {
  return attempt_locked(
      [&] { need(texture == 0 || lasting<Textures>().erase(texture) != 0); });
}

cudaError_t cudaGetTextureObjectResourceDesc(
    cudaResourceDesc* resource, cudaTextureObject_t texture) {
  return attempt_locked(
      [&] { given(resource) = texture_of(texture).resource; });
}

cudaError_t cudaGetTextureObjectTextureDesc(
    cudaTextureDesc* how, cudaTextureObject_t texture) {
  return attempt_locked([&] { given(how) = texture_of(texture).given; });
}

cudaError_t cudaGetTextureObjectResourceViewDesc(
    cudaResourceViewDesc* view, cudaTextureObject_t texture) {
  return attempt_locked([&] {
    const auto& known = texture_of(texture).view;
    given(view) = given(known ? &*known : nullptr);
  });
}

cudaError_t cudaCreateSurfaceObject(
    cudaSurfaceObject_t* surface, const cudaResourceDesc* resource) {
  return attempt([&] {
    need(given(resource).resType == cudaResourceTypeArray);
    const cudaTextureDesc plain{};
    need_success(cudaCreateTextureObject(surface, resource, &plain, nullptr));
  });
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
  return cudaDestroyTextureObject(surface);
}

cudaError_t cudaGetSurfaceObjectResourceDesc(
    cudaResourceDesc* resource, cudaSurfaceObject_t surface) {
  return cudaGetTextureObjectResourceDesc(resource, surface);
}

cudaError_t cudaDeviceGetTexture1DLinearMaxWidth(
    size_t* width, const cudaChannelFormatDesc* format, int device) {
  return attempt([&] {
    need_device(device);
    [[maybe_unused]] const Format checked(given(format));
    given(width) = kLongestRow;
  });
}
