// Copies and fills.
#pragma once

#include "errors.h"
#include "memory_types.h"

UNCUDA_CALL(
    cudaMemcpy3DAsync, const struct cudaMemcpy3DParms* copy,
    cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(cudaMemcpy3D, const struct cudaMemcpy3DParms* copy);
UNCUDA_CALL(
    cudaMemcpy3DPeerAsync, const struct cudaMemcpy3DPeerParms* copy,
    cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(cudaMemcpy3DPeer, const struct cudaMemcpy3DPeerParms* copy);
UNCUDA_CALL(
    cudaMemcpy2DAsync, void* to, size_t to_pitch, const void* from,
    size_t from_pitch, size_t width, size_t height, enum cudaMemcpyKind kind,
    cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMemcpy2D, void* to, size_t to_pitch, const void* from,
    size_t from_pitch, size_t width, size_t height, enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaMemcpyAsync, void* to, const void* from, size_t bytes,
    enum cudaMemcpyKind kind, cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMemcpy, void* to, const void* from, size_t bytes,
    enum cudaMemcpyKind kind);
UNCUDA_CALL(
    cudaMemcpyPeerAsync, void* to, int to_device, const void* from,
    int from_device, size_t bytes, cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMemcpyPeer, void* to, int to_device, const void* from, int from_device,
    size_t bytes);
UNCUDA_CALL(
    cudaMemcpyToSymbolAsync, const void* symbol, const void* from, size_t bytes,
    size_t offset UNCUDA_OR(0),
    enum cudaMemcpyKind kind UNCUDA_OR(cudaMemcpyHostToDevice),
    cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMemcpyToSymbol, const void* symbol, const void* from, size_t bytes,
    size_t offset UNCUDA_OR(0),
    enum cudaMemcpyKind kind UNCUDA_OR(cudaMemcpyHostToDevice));
UNCUDA_CALL(
    cudaMemcpyFromSymbolAsync, void* to, const void* symbol, size_t bytes,
    size_t offset UNCUDA_OR(0),
    enum cudaMemcpyKind kind UNCUDA_OR(cudaMemcpyDeviceToHost),
    cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMemcpyFromSymbol, void* to, const void* symbol, size_t bytes,
    size_t offset UNCUDA_OR(0),
    enum cudaMemcpyKind kind UNCUDA_OR(cudaMemcpyDeviceToHost));
UNCUDA_CALL(cudaGetSymbolAddress, void** address, const void* symbol);
UNCUDA_CALL(cudaGetSymbolSize, size_t* bytes, const void* symbol);
UNCUDA_CALL(
    cudaMemset2DAsync, void* to, size_t pitch, int byte, size_t width,
    size_t height, cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMemset2D, void* to, size_t pitch, int byte, size_t width,
    size_t height);
UNCUDA_CALL(
    cudaMemsetAsync, void* to, int byte, size_t bytes,
    cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(cudaMemset, void* to, int byte, size_t bytes);
UNCUDA_CALL(
    cudaMemset3DAsync, struct cudaPitchedPtr to, int byte,
    struct cudaExtent extent, cudaStream_t stream UNCUDA_OR(0));
UNCUDA_CALL(
    cudaMemset3D, struct cudaPitchedPtr to, int byte, struct cudaExtent extent);

#ifdef __cplusplus
#include <type_traits>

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
#endif
