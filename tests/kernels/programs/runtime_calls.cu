// The runtime's calls outside graphs.
// ways: loops no-clang
#include <cuComplex.h>
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdint>
#include <cstring>
#include <nvtx3/nvtx3.hpp>

#include "expect.cuh"

#if !defined(__DRIVER_TYPES_H__) || !defined(__CUDA_RUNTIME_H__)
#error "NVIDIA's helper_cuda.h tests for these"
#endif

#define EXPECT_ERROR(call, error) \
  EXPECT((call) == (error) && cudaGetLastError() == (error))

// It mentions the driver, and is never used.
inline bool is_fine(CUresult result) {
  return result == CUDA_SUCCESS;
}

namespace inner {
template <typename T, int kFactor>
__global__ void scale(T* values, char term) {
  values[threadIdx.x] = values[threadIdx.x] * kFactor + term;
}
}  // namespace inner

__global__ void divide(cuFloatComplex* values) {
  values[0] = cuCdivf(cuCmulf(values[0], values[1]), cuConjf(values[1]));
}

__global__ void read_clocks(long long* times) {
  times[0] = clock64();
  times[1] = clock();
  times[2] = clock64();
}

// Its low 32 bits are those of `clock64`.
void the_clock_counts_cycles() {
  auto* times = managed<long long>(3);
  read_clocks<<<1, 1>>>(times);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(unsigned(times[1] - times[0]) <= times[2] - times[0]);
}

void launches_by_address() {
  NVTX3_FUNC_RANGE();
  int* values = managed<int>(2);
  char term = 1;
  void* arguments[] = {&values, &term};
  const void* table[] = {
      (void*)inner::scale<int, 2>,
      reinterpret_cast<const void*>(&inner::scale<int, 3>)};
  for (const void* kernel : table) {
    EXPECT_OK(cudaLaunchKernel(kernel, 1, 2, arguments, 0, nullptr));
  }
  const auto chosen = inner::scale<int, 5>;
  EXPECT_OK(cudaLaunchKernel((void*)chosen, 1, 2, arguments, 0, nullptr));
  EXPECT_OK(cudaLaunchKernel(inner::scale<int, 7>, 1, 2, arguments));
  cudaLaunchAttribute priority = {cudaLaunchAttributePriority};
  const cudaLaunchConfig_t launch = {1, 2, 0, nullptr, &priority, 1};
  EXPECT_OK(cudaLaunchKernelEx(&launch, inner::scale<int, 10>, values, 2));
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(values[1] == 1482);
  EXPECT_ERROR(
      cudaLaunchKernel((const void*)nullptr, 1, 1, arguments, 0, nullptr),
      cudaErrorInvalidDeviceFunction);

  cudaFuncAttributes attributes;
  size_t offset = 0, bytes = 0;
  int blocks = 0, threads = 0;
  EXPECT_OK(cudaFuncSetAttribute(
      chosen, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
  EXPECT_OK(cudaFuncGetAttributes(&attributes, chosen));
  EXPECT(attributes.maxDynamicSharedSizeBytes == 60000);
  EXPECT_OK(cudaFuncGetParamInfo(table[0], 1, &offset, &bytes));
  EXPECT(offset == 8 && bytes == 1);
  EXPECT_OK(cudaOccupancyMaxPotentialBlockSizeVariableSMem(
      &blocks, &threads, chosen,
      [](int count) { return size_t{1024} * count; }));
  EXPECT(blocks > 0 && threads > 0 && threads < 256);
}

cudaMemoryType type_of(const void* address) {
  cudaPointerAttributes attributes;
  EXPECT_OK(cudaPointerGetAttributes(&attributes, address));
  return attributes.type;
}

void kinds_of_memory() {
  const nvtx3::scoped_range range{"memory", nvtx3::rgb{0, 9, 0}};
  char *on_device, *pinned, plain[64];
  size_t before = 0, after = 0, total = 0;
  EXPECT_OK(cudaMemGetInfo(&before, &total));
  EXPECT_OK(cudaMalloc(&on_device, 1 << 24));
  EXPECT_OK(cudaMallocHost(&pinned, 1 << 24));
  EXPECT_OK(cudaMemGetInfo(&after, &total));
  EXPECT(before - after == 1 << 24);
  EXPECT(type_of(on_device + 99) == cudaMemoryTypeDevice);
  EXPECT(type_of(pinned + 99) == cudaMemoryTypeHost);
  EXPECT(type_of(managed<int>()) == cudaMemoryTypeManaged);
  EXPECT(type_of(plain) == cudaMemoryTypeUnregistered);
  EXPECT_OK(cudaHostRegister(plain, 64, cudaHostRegisterDefault));
  EXPECT(type_of(plain + 1) == cudaMemoryTypeHost);
  EXPECT_ERROR(
      cudaHostRegister(plain, 64, 0), cudaErrorHostMemoryAlreadyRegistered);
  EXPECT_OK(cudaHostUnregister(plain));
  EXPECT_ERROR(cudaFree(pinned), cudaErrorInvalidValue);
  EXPECT_OK(cudaFreeHost(pinned));
  EXPECT_OK(cudaFree(on_device));
  EXPECT_ERROR(cudaMalloc(&on_device, total + 1), cudaErrorMemoryAllocation);

  const cudaMemLocation card = {cudaMemLocationTypeDevice, {0}};
  EXPECT_OK(cudaMemPrefetchAsync(managed<int>(), 4, card, 0));
  EXPECT_OK(cudaMemAdvise(managed<int>(), 4, cudaMemAdviseSetAccessedBy, card));
#if CUDART_VERSION < 13000
  EXPECT_OK(cudaMemPrefetchAsync(managed<int>(), 4, cudaCpuDeviceId));
  EXPECT_OK(cudaMemAdvise(managed<int>(), 4, cudaMemAdviseSetAccessedBy, 0));
#endif
}

void pitched_copies() {
  unsigned char whole[3][4][5], part[2][2][3];
  for (int at = 0; at < 60; ++at) {
    whole[at / 20][at / 5 % 4][at % 5] = at;
  }
  cudaMemcpy3DParms in = {};
  in.extent = make_cudaExtent(5, 4, 3);
  in.srcPtr = make_cudaPitchedPtr(whole, 5, 5, 4);
  in.kind = cudaMemcpyDefault;
  EXPECT_OK(cudaMalloc3D(&in.dstPtr, in.extent));
  EXPECT_OK(cudaMemcpy3D(&in));
  EXPECT_OK(cudaMemset3D(in.dstPtr, 99, make_cudaExtent(3, 2, 2)));
  cudaMemcpy3DParms out = in;
  out.srcPtr = in.dstPtr;
  out.srcPos = make_cudaPos(2, 1, 1);
  out.dstPtr = make_cudaPitchedPtr(part, 3, 3, 2);
  out.extent = make_cudaExtent(3, 2, 2);
  EXPECT_OK(cudaMemcpy3D(&out));
  EXPECT(part[0][0][0] == 99 && part[0][0][1] == 28 && part[1][1][2] == 54);
  EXPECT_ERROR(
      cudaMemcpy2D(
          part, 2, in.dstPtr.ptr, in.dstPtr.pitch, 3, 2, cudaMemcpyDefault),
      cudaErrorInvalidPitchValue);
}

void pools() {
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  cudaMemPool_t pool, current, usual;
  EXPECT_OK(cudaMemPoolCreate(&pool, &properties));
  EXPECT_OK(cudaDeviceSetMemPool(0, pool));
  const auto figure = [&](cudaMemPoolAttr attribute) {
    std::uint64_t value = 1;
    EXPECT_OK(cudaMemPoolGetAttribute(pool, attribute, &value));
    return value;
  };
  float *first, *second;
  EXPECT_OK(cudaMallocAsync(&first, 4096, nullptr));
  EXPECT_OK(cudaMallocFromPoolAsync(&second, 1024, pool, nullptr));
  EXPECT_OK(cudaFreeAsync(first, nullptr));
  EXPECT(figure(cudaMemPoolAttrUsedMemCurrent) == 1024);
  EXPECT(figure(cudaMemPoolAttrUsedMemHigh) == 5120);
  EXPECT_OK(cudaMemPoolDestroy(pool));
  EXPECT_OK(cudaFreeAsync(second, nullptr));
  EXPECT_OK(cudaDeviceGetMemPool(&current, 0));
  EXPECT_OK(cudaDeviceGetDefaultMemPool(&usual, 0));
  EXPECT(current == usual);
}

void settings() {
  cudaDeviceProp card;
  int value = -1, least = 0, greatest = 0;
  EXPECT_OK(cudaGetDeviceProperties(&card, 0));
  EXPECT_OK(cudaDeviceGetAttribute(&value, cudaDevAttrMaxTexture2DHeight, 0));
  EXPECT(value == card.maxTexture2D[1] && value > 0);
  EXPECT_ERROR(cudaSetDevice(99), cudaErrorInvalidDevice);
  char bus[32];
  EXPECT_OK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
  EXPECT_OK(cudaDeviceGetByPCIBusId(&value, bus));
  EXPECT(value == 0);
  size_t heap = 0;
  EXPECT_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 26));
  EXPECT_OK(cudaDeviceGetLimit(&heap, cudaLimitMallocHeapSize));
  EXPECT(heap == 1 << 26);
  cudaStream_t stream;
  unsigned flags = 0;
  EXPECT_OK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  EXPECT_OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -99));
  EXPECT_OK(cudaStreamGetPriority(stream, &value));
  EXPECT_OK(cudaStreamGetFlags(stream, &flags));
  EXPECT(
      value == greatest && greatest < least && flags == cudaStreamNonBlocking);
  EXPECT(
      std::strcmp(cudaGetErrorName(cudaErrorTimeout), "cudaErrorTimeout") == 0);
}

void complex_numbers() {
  auto* values = managed<cuFloatComplex>(2);
  values[0] = make_cuFloatComplex(2, 1);
  values[1] = make_cuFloatComplex(1, 1);
  divide<<<1, 1>>>(values);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(cuCrealf(values[0]) == -1 && cuCimagf(values[0]) == 2);
  EXPECT(cuCabs(make_cuDoubleComplex(0x3p600, 0x4p600)) == 0x5p600);
}

int main() {
  EXPECT_OK(cudaProfilerStart());
  nvtxRangePushA("all");
  settings();
  the_clock_counts_cycles();
  launches_by_address();
  kinds_of_memory();
  pitched_copies();
  pools();
  complex_numbers();
  nvtxRangePop();
  return passed();
}
