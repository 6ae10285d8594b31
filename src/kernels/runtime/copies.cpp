#include "kernels/runtime/copies.h"

#include <cstring>

#include "kernels/runtime/arrays.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/checking.h"
#include "kernels/runtime/streams.h"

namespace uncuda::kernels {
namespace {

void check_side(const cudaPitchedPtr& memory, cudaPos at, cudaExtent extent) {
  need(memory.ptr != nullptr);
  const bool is_one_row =
      extent.height == 1 && extent.depth == 1 && at.y == 0 && at.z == 0;
  need(
      is_one_row || at.x + extent.width <= memory.pitch,
      cudaErrorInvalidPitchValue);
  need(
      (extent.depth == 1 && at.z == 0) || at.y + extent.height <= memory.ysize);
}

bool is_empty(cudaExtent extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

char* row_of(const cudaPitchedPtr& memory, cudaPos at, size_t y, size_t z) {
  return static_cast<char*>(memory.ptr) +
         ((((at.z + z) * memory.ysize) + at.y + y) * memory.pitch) + at.x;
}

void submit_fill(
    void* to, size_t pitch, int byte, size_t width, size_t height,
    cudaStream_t stream) {
  cudaGraphNodeParams node = parameters_for(cudaGraphNodeTypeMemset);
  node.memset = {to,     pitch,  static_cast<unsigned char>(byte), 1, width,
                 height, nullptr};
  submit(stream, node);
}

}  // namespace

cudaMemcpy3DParms plain_copy(
    void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return {nullptr,       {},  {const_cast<void*>(from), bytes, bytes, 1},
          nullptr,       {},  {to, bytes, bytes, 1},
          {bytes, 1, 1}, kind};
}

cudaMemcpy3DParms checked(const cudaMemcpy3DParms& original) {
  const cudaMemcpy3DParms copy = without_arrays(original);
  unsigned kind = 0;
  std::memcpy(&kind, &copy.kind, sizeof kind);
  need(kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  if (!is_empty(copy.extent)) {
    check_side(copy.srcPtr, copy.srcPos, copy.extent);
    check_side(copy.dstPtr, copy.dstPos, copy.extent);
  }
  return copy;
}

void check(const cudaMemsetParamsV2& fill) {
  const unsigned size = fill.elementSize;
  need(size == 1 || size == 2 || size == 4);
  need(fill.dst != nullptr || fill.width == 0 || fill.height == 0);
  need(fill.height <= 1 || fill.width * size <= fill.pitch);
}

void run(const cudaMemcpy3DParms& copy) {
  const cudaMemcpy3DParms it = checked(copy);
  if (!is_empty(it.extent)) {
    const auto from_first = [](cudaPitchedPtr memory, cudaPos at) {
      memory.ptr = row_of(memory, at, 0, 0);
      return memory;
    };
    note_transfer(
        "cudaMemcpy", it.extent, from_first(it.dstPtr, it.dstPos),
        from_first(it.srcPtr, it.srcPos));
  }
  for (size_t z = 0; z < it.extent.depth && !is_empty(it.extent); ++z) {
    for (size_t y = 0; y < it.extent.height; ++y) {
      std::memmove(
          row_of(it.dstPtr, it.dstPos, y, z),
          row_of(it.srcPtr, it.srcPos, y, z), it.extent.width);
    }
  }
}

void run(const cudaMemsetParamsV2& fill) {
  check(fill);
  note_transfer(
      "cudaMemset", {fill.width * fill.elementSize, fill.height, 1},
      {fill.dst, fill.pitch, 0, 0});
  for (size_t y = 0; y < fill.height && fill.width != 0; ++y) {
    void* const row = static_cast<char*>(fill.dst) + (y * fill.pitch);
    if (fill.elementSize == 1) {
      std::memset(row, static_cast<int>(fill.value), fill.width);
    } else if (fill.elementSize == 2) {
      std::fill_n(static_cast<std::uint16_t*>(row), fill.width, fill.value);
    } else {
      std::fill_n(static_cast<std::uint32_t*>(row), fill.width, fill.value);
    }
  }
}

}  // namespace uncuda::kernels

using namespace uncuda::kernels;

cudaError_t cudaMemcpy3DAsync(
    const cudaMemcpy3DParms* copy, cudaStream_t stream) {
  return after_waiting(attempt([&] {
    cudaGraphNodeParams node = parameters_for(cudaGraphNodeTypeMemcpy);
    node.memcpy.copyParams = given(copy);
    submit(stream, node);
  }));
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return cudaMemcpy3DAsync(copy, nullptr);
}

cudaError_t cudaMemcpy3DPeerAsync(
    const cudaMemcpy3DPeerParms* copy, cudaStream_t stream) {
  return attempt([&] {
    need_device(given(copy).srcDevice);
    need_device(copy->dstDevice);
    const cudaMemcpy3DParms same{copy->srcArray, copy->srcPos,     copy->srcPtr,
                                 copy->dstArray, copy->dstPos,     copy->dstPtr,
                                 copy->extent,   cudaMemcpyDefault};
    need_success(cudaMemcpy3DAsync(&same, stream));
  });
}

cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* copy) {
  return cudaMemcpy3DPeerAsync(copy, nullptr);
}

cudaError_t cudaMemcpy2DAsync(
    void* to, size_t to_pitch, const void* from, size_t from_pitch,
    size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  cudaMemcpy3DParms copy = plain_copy(to, from, width, kind);
  copy.dstPtr.pitch = to_pitch;
  copy.srcPtr.pitch = from_pitch;
  copy.extent.height = copy.dstPtr.ysize = copy.srcPtr.ysize = height;
  return cudaMemcpy3DAsync(&copy, stream);
}

cudaError_t cudaMemcpy2D(
    void* to, size_t to_pitch, const void* from, size_t from_pitch,
    size_t width, size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(
      to, to_pitch, from, from_pitch, width, height, kind, nullptr);
}

cudaError_t cudaMemcpyAsync(
    void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
    cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy(
    void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind, nullptr);
}

cudaError_t cudaMemcpyPeerAsync(
    void* to, int to_device, const void* from, int from_device, size_t bytes,
    cudaStream_t stream) {
  return attempt([&] {
    need_device(to_device);
    need_device(from_device);
    need_success(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
  });
}

cudaError_t cudaMemcpyPeer(
    void* to, int to_device, const void* from, int from_device, size_t bytes) {
  return cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, nullptr);
}

cudaError_t cudaMemcpyToSymbolAsync(
    const void* symbol, const void* from, size_t bytes, size_t offset,
    cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(
      part_of_symbol(+symbol, bytes, offset), from, bytes, kind, stream);
}

cudaError_t cudaMemcpyToSymbol(
    const void* symbol, const void* from, size_t bytes, size_t offset,
    cudaMemcpyKind kind) {
  return cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, nullptr);
}

cudaError_t cudaMemcpyFromSymbolAsync(
    void* to, const void* symbol, size_t bytes, size_t offset,
    cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(
      to, part_of_symbol(+symbol, bytes, offset), bytes, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(
    void* to, const void* symbol, size_t bytes, size_t offset,
    cudaMemcpyKind kind) {
  return cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, nullptr);
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return attempt([&] {
    need(symbol != nullptr, cudaErrorInvalidSymbol);
    given(address) = const_cast<void*>(symbol);
  });
}

cudaError_t cudaGetSymbolSize(size_t* /*bytes*/, const void* /*symbol*/) {
  return attempt([] {
    unsupported(
        "cudaGetSymbolSize with an address", "pass the variable itself");
  });
}

cudaError_t cudaMemset2DAsync(
    void* to, size_t pitch, int byte, size_t width, size_t height,
    cudaStream_t stream) {
  return attempt([&] { submit_fill(to, pitch, byte, width, height, stream); });
}

cudaError_t cudaMemset2D(
    void* to, size_t pitch, int byte, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, byte, width, height, nullptr);
}

cudaError_t cudaMemsetAsync(
    void* to, int byte, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(to, bytes, byte, bytes, 1, stream);
}

cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  return cudaMemsetAsync(to, byte, bytes, nullptr);
}

cudaError_t cudaMemset3DAsync(
    cudaPitchedPtr to, int byte, cudaExtent extent, cudaStream_t stream) {
  return attempt([&] {
    for (size_t z = 0; z < extent.depth && !is_empty(extent); ++z) {
      check_side(to, {}, extent);
      submit_fill(
          row_of(to, {}, 0, z), to.pitch, byte, extent.width, extent.height,
          stream);
    }
  });
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int byte, cudaExtent extent) {
  return cudaMemset3DAsync(to, byte, extent, nullptr);
}
