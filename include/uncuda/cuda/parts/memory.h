// Allocation and copies.
#pragma once

#include <uncuda/kernels/runtime_state.h>

#include <cstring>
#include <type_traits>

#include "devices.h"

template <typename T>
cudaError_t cudaMalloc(T** memory, size_t bytes) {
  if (memory == nullptr) {
    return uncuda::kernels::fail(cudaErrorInvalidValue);
  }
  *memory =
      static_cast<T*>(bytes == 0 ? nullptr : uncuda::kernels::allocate(bytes));
  return uncuda::kernels::require(
      bytes == 0 || *memory != nullptr, cudaErrorMemoryAllocation);
}
template <typename T>
cudaError_t cudaMallocManaged(
    T** memory, size_t bytes, unsigned = cudaMemAttachGlobal) {
  return cudaMalloc(memory, bytes);
}
template <typename T>
cudaError_t cudaMallocHost(T** memory, size_t bytes, unsigned = 0) {
  return cudaMalloc(memory, bytes);
}
template <typename T>
cudaError_t cudaHostAlloc(T** memory, size_t bytes, unsigned) {
  return cudaMalloc(memory, bytes);
}
template <typename T>
cudaError_t cudaMallocAsync(T** memory, size_t bytes, cudaStream_t) {
  return cudaMalloc(memory, bytes);
}
template <typename T>
cudaError_t cudaMallocPitch(
    T** memory, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(memory, *pitch * height);
}
template <typename T>
cudaError_t cudaHostGetDevicePointer(T** device, void* host, unsigned) {
  *device = static_cast<T*>(host);
  return cudaSuccess;
}

inline cudaError_t cudaFree(void* memory) {
  return uncuda::kernels::require(
      memory == nullptr || uncuda::kernels::release(memory));
}
inline cudaError_t cudaFreeHost(void* memory) {
  return cudaFree(memory);
}
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t) {
  return cudaFree(memory);
}
inline cudaError_t cudaHostRegister(void*, size_t, unsigned) {
  return cudaSuccess;
}
inline cudaError_t cudaHostUnregister(void*) {
  return cudaSuccess;
}
inline cudaError_t cudaMemPrefetchAsync(
    const void*, size_t, int, cudaStream_t = nullptr) {
  return cudaSuccess;
}
inline cudaError_t cudaMemAdvise(const void*, size_t, cudaMemoryAdvise, int) {
  return cudaSuccess;
}
inline cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  // Allocations come from the host, which may have less to give than the card.
  const size_t on_host = uncuda::kernels::free_memory();
  *total = uncuda::kernels::device_properties(0).totalGlobalMem;
  *free = on_host < *total ? on_host : *total;
  return cudaSuccess;
}

inline cudaError_t cudaMemcpy(
    void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  if (to == nullptr || from == nullptr) {
    return uncuda::kernels::require(bytes == 0);
  }
  std::memmove(to, from, bytes);
  return uncuda::kernels::after_waiting();
}
inline cudaError_t cudaMemcpyAsync(
    void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
    cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}
inline cudaError_t cudaMemcpyPeer(
    void* to, int, const void* from, int, size_t bytes) {
  return cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
}
inline cudaError_t cudaMemcpyPeerAsync(
    void* to, int, const void* from, int, size_t bytes,
    cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
}
inline cudaError_t cudaMemcpy2D(
    void* to, size_t to_pitch, const void* from, size_t from_pitch,
    size_t width, size_t height, cudaMemcpyKind kind) {
  cudaError_t error = uncuda::kernels::require(
      width <= to_pitch && width <= from_pitch, cudaErrorInvalidPitchValue);
  for (size_t row = 0; row < height && error == cudaSuccess; ++row) {
    error = cudaMemcpy(
        static_cast<char*>(to) + row * to_pitch,
        static_cast<const char*>(from) + row * from_pitch, width, kind);
  }
  return error;
}
inline cudaError_t cudaMemcpy2DAsync(
    void* to, size_t to_pitch, const void* from, size_t from_pitch,
    size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t = nullptr) {
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
}
inline cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  if (to == nullptr) {
    return uncuda::kernels::require(bytes == 0);
  }
  std::memset(to, byte, bytes);
  return cudaSuccess;
}
inline cudaError_t cudaMemsetAsync(
    void* to, int byte, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(to, byte, bytes);
}

namespace uncuda::kernels {

// Null if the range is not inside the symbol. An rvalue is the symbol's
// address, as in the C interface, and tells nothing of its size.
template <typename Symbol>
char* part_of_symbol(Symbol&& symbol, size_t bytes, size_t offset) {
  if constexpr (std::is_lvalue_reference_v<Symbol>) {
    const bool fits =
        offset <= sizeof symbol && bytes <= sizeof symbol - offset;
    return fits ? (char*)&symbol + offset : nullptr;
  } else {
    return (char*)symbol + offset;
  }
}

}  // namespace uncuda::kernels

template <typename Symbol>
cudaError_t cudaMemcpyToSymbol(
    Symbol&& symbol, const void* from, size_t bytes, size_t offset = 0,
    cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpy(
      uncuda::kernels::part_of_symbol<Symbol>(
          static_cast<Symbol&&>(symbol), bytes, offset),
      from, bytes, kind);
}
template <typename Symbol>
cudaError_t cudaMemcpyFromSymbol(
    void* to, Symbol&& symbol, size_t bytes, size_t offset = 0,
    cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpy(
      to,
      uncuda::kernels::part_of_symbol<Symbol>(
          static_cast<Symbol&&>(symbol), bytes, offset),
      bytes, kind);
}
template <typename Symbol>
cudaError_t cudaMemcpyToSymbolAsync(
    Symbol&& symbol, const void* from, size_t bytes, size_t offset = 0,
    cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t = nullptr) {
  return cudaMemcpyToSymbol(
      static_cast<Symbol&&>(symbol), from, bytes, offset, kind);
}
template <typename Symbol>
cudaError_t cudaMemcpyFromSymbolAsync(
    void* to, Symbol&& symbol, size_t bytes, size_t offset = 0,
    cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t = nullptr) {
  return cudaMemcpyFromSymbol(
      to, static_cast<Symbol&&>(symbol), bytes, offset, kind);
}
template <typename Symbol>
cudaError_t cudaGetSymbolAddress(void** address, const Symbol& symbol) {
  *address = (void*)&symbol;
  return cudaSuccess;
}
template <typename Symbol>
cudaError_t cudaGetSymbolSize(size_t* bytes, const Symbol& symbol) {
  *bytes = sizeof symbol;
  return cudaSuccess;
}
