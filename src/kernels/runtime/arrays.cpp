#include "kernels/runtime/arrays.h"

#include <uncuda/cuda/parts/copies.h>
#include <uncuda/cuda/parts/memory.h>

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "kernels/runtime/calls.h"

namespace uncuda::kernels {
namespace {

// The longest side that any card allows, and the most layers.
constexpr std::size_t kLongestSide = 131072;
constexpr std::size_t kMostLayers = 2048;

// A plain array is kept as a mipmap of one level.
struct Arrays {
  // By the handle that frees it.
  std::map<const void*, std::unique_ptr<cudaMipmappedArray>> owned;
  std::set<const cudaArray*> levels;
};

void check_shape(cudaExtent extent, unsigned flags) {
  if ((flags & (cudaArraySparse | cudaArrayDeferredMapping)) != 0) {
    unsupported("a sparse or deferred array", "allocate all of it");
  }
  const bool is_layered = (flags & cudaArrayLayered) != 0;
  need(extent.width != 0 && (flags & ~0x2FU) == 0);
  need(std::max({extent.width, extent.height, extent.depth}) <= kLongestSide);
  need(
      is_layered ? extent.depth - 1 < 6 * kMostLayers
                 : extent.depth == 0 || extent.height != 0);
  need(
      (flags & cudaArrayCubemap) == 0 ||
      (extent.width == extent.height &&
       (is_layered ? extent.depth % 6 == 0 : extent.depth == 6)));
}

std::size_t bytes_in(const Image& image) {
  return image.sizes[2] * image.steps[2];
}

std::unique_ptr<cudaMipmappedArray> make_levels(
    const cudaChannelFormatDesc& format, cudaExtent extent, unsigned count,
    unsigned flags) {
  const std::ptrdiff_t texel = Format(format).texel_bytes();
  check_shape(extent, flags);
  const bool has_depth = (flags & (cudaArrayLayered | cudaArrayCubemap)) == 0;
  count = std::clamp<unsigned>(
      count, 1,
      std::bit_width(
          extent.width | extent.height | (has_depth ? extent.depth : 0)));
  auto made = std::make_unique<cudaMipmappedArray>();
  std::size_t bytes = 0;
  for (; count != 0; --count) {
    const auto width = static_cast<int>(extent.width);
    const int height = std::max(static_cast<int>(extent.height), 1);
    const int depth = std::max(static_cast<int>(extent.depth), 1);
    const Image image{
        nullptr,
        {texel, texel * width, texel * width * height},
        {width, height, depth}};
    made->levels.push_back({format, extent, flags, image});
    bytes += bytes_in(image);
    const auto halved = [](std::size_t size) {
      return size > 1 ? size / 2 : size;
    };
    extent = {
        halved(extent.width), halved(extent.height),
        has_depth ? halved(extent.depth) : extent.depth};
  }
  unsigned char* data = nullptr;
  need_success(cudaMalloc(&data, bytes));
  for (cudaArray& level : made->levels) {
    level.image.data = std::exchange(data, data + bytes_in(level.image));
    lasting<Arrays>().levels.insert(&level);
  }
  return made;
}

cudaError_t free_levels(const void* handle) {
  return attempt_locked([&] {
    if (handle == nullptr) {
      return;
    }
    auto& all = lasting<Arrays>();
    const auto found = all.owned.extract(handle);
    need(!found.empty(), cudaErrorInvalidResourceHandle);
    for (const cudaArray& level : found.mapped()->levels) {
      all.levels.erase(&level);
    }
    need_success(cudaFree(found.mapped()->levels[0].image.data));
  });
}

cudaPitchedPtr memory_of(const Image& image) {
  return {
      image.data, static_cast<std::size_t>(image.steps[1]),
      static_cast<std::size_t>(image.sizes[0]),
      static_cast<std::size_t>(image.sizes[1])};
}

bool lies_within(std::size_t start, std::size_t count, std::size_t size) {
  return start <= size && count <= size - start;
}

// A rectangle of the first slice, in bytes.
struct Window {
  Window(
      cudaArray_const_t array, std::size_t x, std::size_t y, std::size_t width,
      std::size_t height) {
    const Image& image = array_of(array).image;
    pitch = image.steps[1];
    need(
        lies_within(x, width, pitch) && lies_within(y, height, image.sizes[1]));
    start = image.data + (y * pitch) + x;
  }

  unsigned char* start;
  std::size_t pitch;
};

// The start of bytes that may run on into later rows.
unsigned char* run_in(
    cudaArray_const_t array, std::size_t x, std::size_t y, std::size_t bytes) {
  const Image& image = array_of(array).image;
  unsigned char* const start = Window(array, x, y, 0, 0).start;
  need(lies_within(start - image.data, bytes, image.steps[2]));
  return start;
}

}  // namespace

Format::Format(const cudaChannelFormatDesc& given)
    : channels(
          given.w != 0   ? 4
          : given.y != 0 ? 2
                         : 1),
      channel_bytes(given.x / 8),
      is_float(given.f == cudaChannelFormatKindFloat),
      is_signed(
          given.f == cudaChannelFormatKindSigned ||
          given.f >= cudaChannelFormatKindSignedNormalized8X1),
      is_normalised(given.f >= cudaChannelFormatKindUnsignedNormalized8X1) {
  if (given.f == cudaChannelFormatKindNV12 ||
      given.f > cudaChannelFormatKindSignedNormalized16X4) {
    unsupported(
        "a planar, packed or compressed texture",
        "unpack it to channels of 8, 16 or 32 bits");
  }
  const int bits = given.x;
  need(
      given.f != cudaChannelFormatKindNone &&
          (bits == 16 || (bits == 8 && !is_float) ||
           (bits == 32 && !is_normalised)) &&
          given.y == (channels > 1 ? bits : 0) &&
          given.z == (channels > 2 ? bits : 0) && given.w == given.z,
      cudaErrorInvalidChannelDescriptor);
}

const cudaArray& array_of(cudaArray_const_t array) {
  const auto lock = lock_runtime();
  need(
      lasting<Arrays>().levels.contains(array), cudaErrorInvalidResourceHandle);
  return *array;
}

const cudaMipmappedArray& mipmap_of(cudaMipmappedArray_const_t mipmap) {
  const auto lock = lock_runtime();
  need(
      lasting<Arrays>().owned.contains(mipmap), cudaErrorInvalidResourceHandle);
  return *mipmap;
}

cudaMemcpy3DParms without_arrays(cudaMemcpy3DParms copy) {
  const cudaExtent extent = copy.extent;
  std::size_t texel = 0;
  const auto replace = [&](cudaArray_t& array, cudaPos& at,
                           cudaPitchedPtr& memory) {
    if (array == nullptr) {
      return;
    }
    const Image& image = array_of(std::exchange(array, nullptr)).image;
    need(
        memory.ptr == nullptr &&
        (texel == 0 || texel == std::size_t(image.steps[0])));
    need(
        lies_within(at.x, extent.width, image.sizes[0]) &&
        lies_within(at.y, extent.height, image.sizes[1]) &&
        lies_within(at.z, extent.depth, image.sizes[2]));
    texel = image.steps[0];
    at.x *= texel;
    memory = memory_of(image);
    copy.extent.width = extent.width * texel;
  };
  replace(copy.srcArray, copy.srcPos, copy.srcPtr);
  replace(copy.dstArray, copy.dstPos, copy.dstPtr);
  return copy;
}

}  // namespace uncuda::kernels

using namespace uncuda::kernels;

cudaChannelFormatDesc cudaCreateChannelDesc(
    int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(
    cudaArray_t* array, const cudaChannelFormatDesc* format, cudaExtent extent,
    unsigned flags) {
  return attempt_locked([&] {
    given(array) = nullptr;
    auto made = make_levels(given(format), extent, 1, flags);
    *array = made->levels.data();
    lasting<Arrays>().owned[*array] = std::move(made);
  });
}

cudaError_t cudaMallocArray(
    cudaArray_t* array, const cudaChannelFormatDesc* format, size_t width,
    size_t height, unsigned flags) {
  return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}

cudaError_t cudaMallocMipmappedArray(
    cudaMipmappedArray_t* mipmap, const cudaChannelFormatDesc* format,
    cudaExtent extent, unsigned levels, unsigned flags) {
  return attempt_locked([&] {
    given(mipmap) = nullptr;
    auto made = make_levels(given(format), extent, levels, flags);
    *mipmap = made.get();
    lasting<Arrays>().owned[*mipmap] = std::move(made);
  });
}

cudaError_t cudaGetMipmappedArrayLevel(
    cudaArray_t* array, cudaMipmappedArray_const_t mipmap, unsigned level) {
  return attempt([&] {
    need(level < mipmap_of(mipmap).levels.size());
    given(array) = const_cast<cudaArray_t>(&mipmap->levels[level]);
  });
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  return free_levels(array);
}

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
  return free_levels(mipmap);
}

cudaError_t cudaArrayGetInfo(
    cudaChannelFormatDesc* format, cudaExtent* extent, unsigned* flags,
    cudaArray_t array) {
  return attempt([&] {
    const cudaArray& it = array_of(array);
    set_if_wanted(format, it.format);
    set_if_wanted(extent, it.extent);
    set_if_wanted(flags, it.flags);
  });
}

cudaError_t cudaGetChannelDesc(
    cudaChannelFormatDesc* format, cudaArray_const_t array) {
  return attempt([&] { given(format) = array_of(array).format; });
}

cudaError_t cudaMemcpy2DToArrayAsync(
    cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch,
    size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return attempt([&] {
    const Window out(to, x, y, width, height);
    need_success(cudaMemcpy2DAsync(
        out.start, out.pitch, from, pitch, width, height, kind, stream));
  });
}

cudaError_t cudaMemcpy2DToArray(
    cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch,
    size_t width, size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DToArrayAsync(to, x, y, from, pitch, width, height, kind);
}

cudaError_t cudaMemcpy2DFromArrayAsync(
    void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
    size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return attempt([&] {
    const Window in(from, x, y, width, height);
    need_success(cudaMemcpy2DAsync(
        to, pitch, in.start, in.pitch, width, height, kind, stream));
  });
}

cudaError_t cudaMemcpy2DFromArray(
    void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
    size_t width, size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DFromArrayAsync(to, pitch, from, x, y, width, height, kind);
}

cudaError_t cudaMemcpy2DArrayToArray(
    cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from,
    size_t from_x, size_t from_y, size_t width, size_t height,
    cudaMemcpyKind kind) {
  return attempt([&] {
    const Window in(from, from_x, from_y, width, height);
    need_success(cudaMemcpy2DToArray(
        to, to_x, to_y, in.start, in.pitch, width, height, kind));
  });
}

cudaError_t cudaMemcpyToArrayAsync(
    cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes,
    cudaMemcpyKind kind, cudaStream_t stream) {
  return attempt([&] {
    need_success(
        cudaMemcpyAsync(run_in(to, x, y, bytes), from, bytes, kind, stream));
  });
}

cudaError_t cudaMemcpyToArray(
    cudaArray_t to, size_t x, size_t y, const void* from, size_t bytes,
    cudaMemcpyKind kind) {
  return cudaMemcpyToArrayAsync(to, x, y, from, bytes, kind);
}

cudaError_t cudaMemcpyFromArrayAsync(
    void* to, cudaArray_const_t from, size_t x, size_t y, size_t bytes,
    cudaMemcpyKind kind, cudaStream_t stream) {
  return attempt([&] {
    need_success(
        cudaMemcpyAsync(to, run_in(from, x, y, bytes), bytes, kind, stream));
  });
}

cudaError_t cudaMemcpyFromArray(
    void* to, cudaArray_const_t from, size_t x, size_t y, size_t bytes,
    cudaMemcpyKind kind) {
  return cudaMemcpyFromArrayAsync(to, from, x, y, bytes, kind);
}

cudaError_t cudaMemcpyArrayToArray(
    cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from,
    size_t from_x, size_t from_y, size_t bytes, cudaMemcpyKind kind) {
  return attempt([&] {
    need_success(cudaMemcpyToArray(
        to, to_x, to_y, run_in(from, from_x, from_y, bytes), bytes, kind));
  });
}
