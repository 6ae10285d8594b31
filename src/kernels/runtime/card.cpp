// What the card says of itself.
#include "kernels/runtime/card.h"

#include <uncuda/kernels/instructions.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "checks/modes.h"
#include "kernels/runtime/calls.h"

namespace uncuda::kernels {
namespace {

// What the default card, of capability 8.0, grants a block on request.
constexpr std::size_t kDefaultSharedBytes = std::size_t{163} * 1024;

// Fills in the card that `uncuda run` or an activation has described, in the
// order of `Hardware.for_kernels` in uncuda/_sim/hardware.py. Returns how many
// there are.
int read_description(cudaDeviceProp& it, int device) {
  char* text = std::getenv("_VIRTUAL_GPU_CARD");
  if (text == nullptr) {
    return 1;
  }
  const auto read = [&text](auto&... fields) {
    ((fields = static_cast<std::decay_t<decltype(fields)>>(
          std::strtoull(text, &text, 10))),
     ...);
  };
  int devices = 0;
  read(
      it.totalGlobalMem, it.major, it.minor, it.multiProcessorCount,
      it.clockRate, it.memoryClockRate, it.memoryBusWidth, it.l2CacheSize,
      it.maxThreadsPerMultiProcessor, it.sharedMemPerBlock,
      it.sharedMemPerBlockOptin, it.sharedMemPerMultiprocessor,
      it.maxBlocksPerMultiProcessor, devices);
  for (int at = 0, other_bus = 0; at < devices; ++at) {
    read(at == device ? it.pciBusID : other_bus);
  }
  std::snprintf(it.name, sizeof it.name, "%s", *text == ' ' ? text + 1 : text);
  return devices;
}

void set(std::span<int> to, std::initializer_list<unsigned> values) {
  std::ranges::copy(values, to.begin());
}

// Nominal, like all figures that `read_description` does not give.
void set_texture_limits(cudaDeviceProp& it) {
  constexpr int kSide = 32768;
  constexpr int kLayers = 2048;
  it.textureAlignment = it.surfaceAlignment = 512;
  it.texturePitchAlignment = 32;
  it.maxTexture1D = 4 * kSide;
  it.maxTexture1DLinear = 1 << 28;
  it.maxTexture1DMipmap = it.maxTextureCubemap = it.maxSurface1D =
      it.maxSurfaceCubemap = kSide;
  set(it.maxTexture2D, {4 * kSide, 2 * kSide});
  set(it.maxSurface2D, {4 * kSide, 2 * kSide});
  set(it.maxTexture2DMipmap, {kSide, kSide});
  set(it.maxTexture2DGather, {kSide, kSide});
  set(it.maxTexture2DLinear, {4 * kSide, 65000, 2097120});
  set(it.maxTexture3D, {kSide / 2, kSide / 2, kSide / 2});
  set(it.maxSurface3D, {kSide / 2, kSide / 2, kSide / 2});
  set(it.maxTexture3DAlt, {kSide / 4, kSide / 4, kSide});
  set(it.maxTexture1DLayered, {kSide, kLayers});
  set(it.maxSurface1DLayered, {kSide, kLayers});
  set(it.maxTexture2DLayered, {kSide, kSide, kLayers});
  set(it.maxSurface2DLayered, {kSide, kSide, kLayers});
  set(it.maxTextureCubemapLayered, {kSide, kLayers / 6 * 6});
  set(it.maxSurfaceCubemapLayered, {kSide, kLayers / 6 * 6});
}

// The default card's clock is that of `clock64`. Its cache and memory figures
// are nominal: programs divide by them. What is left at zero, it lacks.
cudaDeviceProp properties_of(int device) {
  need_device(device);
  cudaDeviceProp it{};
  std::snprintf(it.name, sizeof it.name, "uncuda virtual GPU");
  it.major = 8;
  it.multiProcessorCount = static_cast<int>(processor_count());
  it.totalGlobalMem = total_memory();
  it.totalConstMem = it.regsPerBlock = it.regsPerMultiprocessor = 65536;
  it.sharedMemPerBlock = std::size_t{48} * 1024;
  it.sharedMemPerBlockOptin = kDefaultSharedBytes;
  it.sharedMemPerMultiprocessor = kDefaultSharedBytes + 1024;
  it.warpSize = warpSize;
  it.maxThreadsPerBlock = kMaxBlockThreads;
  it.maxThreadsPerMultiProcessor = 2048;
  it.maxBlocksPerMultiProcessor = 32;
  set(it.maxThreadsDim, {kMaxBlock.x, kMaxBlock.y, kMaxBlock.z});
  set(it.maxGridSize, {kMaxGrid.x, kMaxGrid.y, kMaxGrid.z});
  it.clockRate = it.memoryClockRate = 1000000;
  it.memoryBusWidth = 128;
  it.l2CacheSize = 1 << 20;
  it.memPitch = 0x7FFFFFFF;
  it.singleToDoublePrecisionPerfRatio = 2;
  it.deviceNumaId = it.hostNumaId = -1;
  it.canMapHostMemory = it.unifiedAddressing = it.managedMemory =
      it.concurrentManagedAccess = it.hostRegisterSupported =
          it.hostRegisterReadOnlySupported =
              it.canUseHostPointerForRegisteredMem = it.memoryPoolsSupported =
                  it.streamPrioritiesSupported = it.globalL1CacheSupported =
                      it.localL1CacheSupported = it.computePreemptionSupported =
                          it.cooperativeLaunch = 1;
  it.pciBusID = device + 1;
  set_texture_limits(it);
  read_description(it, device);
  it.reservedSharedMemPerBlock =
      it.sharedMemPerMultiprocessor - it.sharedMemPerBlockOptin;
  // As `nominal_uuid` in uncuda/_tables/properties.py.
  it.uuid.bytes[15] = static_cast<char>(it.pciBusID - 1);
  return it;
}

std::size_t attribute_of(const cudaDeviceProp& it, int attribute) {
  need(attribute > 0 && attribute < cudaDevAttrMax);
  switch (attribute) {
      // clang-format off
    case cudaDevAttrMaxThreadsPerBlock: return it.maxThreadsPerBlock;
    case cudaDevAttrMaxBlockDimX: return it.maxThreadsDim[0];
    case cudaDevAttrMaxBlockDimY: return it.maxThreadsDim[1];
    case cudaDevAttrMaxBlockDimZ: return it.maxThreadsDim[2];
    case cudaDevAttrMaxGridDimX: return it.maxGridSize[0];
    case cudaDevAttrMaxGridDimY: return it.maxGridSize[1];
    case cudaDevAttrMaxGridDimZ: return it.maxGridSize[2];
    case cudaDevAttrMaxSharedMemoryPerBlock: return it.sharedMemPerBlock;
    case cudaDevAttrTotalConstantMemory: return it.totalConstMem;
    case cudaDevAttrWarpSize: return it.warpSize;
    case cudaDevAttrMaxPitch: return it.memPitch;
    case cudaDevAttrMaxRegistersPerBlock: return it.regsPerBlock;
    case cudaDevAttrClockRate: return it.clockRate;
    case cudaDevAttrTextureAlignment: return it.textureAlignment;
    case cudaDevAttrGpuOverlap: return it.deviceOverlap;
    case cudaDevAttrMultiProcessorCount: return it.multiProcessorCount;
    case cudaDevAttrKernelExecTimeout: return it.kernelExecTimeoutEnabled;
    case cudaDevAttrIntegrated: return it.integrated;
    case cudaDevAttrCanMapHostMemory: return it.canMapHostMemory;
    case cudaDevAttrComputeMode: return it.computeMode;
    case cudaDevAttrMaxTexture1DWidth: return it.maxTexture1D;
    case cudaDevAttrMaxTexture2DWidth: return it.maxTexture2D[0];
    case cudaDevAttrMaxTexture2DHeight: return it.maxTexture2D[1];
    case cudaDevAttrMaxTexture3DWidth: return it.maxTexture3D[0];
    case cudaDevAttrMaxTexture3DHeight: return it.maxTexture3D[1];
    case cudaDevAttrMaxTexture3DDepth: return it.maxTexture3D[2];
    case cudaDevAttrMaxTexture2DLayeredWidth: return it.maxTexture2DLayered[0];
    case cudaDevAttrMaxTexture2DLayeredHeight: return it.maxTexture2DLayered[1];
    case cudaDevAttrMaxTexture2DLayeredLayers: return it.maxTexture2DLayered[2];
    case cudaDevAttrSurfaceAlignment: return it.surfaceAlignment;
    case cudaDevAttrConcurrentKernels: return it.concurrentKernels;
    case cudaDevAttrEccEnabled: return it.ECCEnabled;
    case cudaDevAttrPciBusId: return it.pciBusID;
    case cudaDevAttrPciDeviceId: return it.pciDeviceID;
    case cudaDevAttrTccDriver: return it.tccDriver;
    case cudaDevAttrMemoryClockRate: return it.memoryClockRate;
    case cudaDevAttrGlobalMemoryBusWidth: return it.memoryBusWidth;
    case cudaDevAttrL2CacheSize: return it.l2CacheSize;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return it.maxThreadsPerMultiProcessor;
    case cudaDevAttrAsyncEngineCount: return it.asyncEngineCount;
    case cudaDevAttrUnifiedAddressing: return it.unifiedAddressing;
    case cudaDevAttrMaxTexture1DLayeredWidth: return it.maxTexture1DLayered[0];
    case cudaDevAttrMaxTexture1DLayeredLayers: return it.maxTexture1DLayered[1];
    case cudaDevAttrMaxTexture2DGatherWidth: return it.maxTexture2DGather[0];
    case cudaDevAttrMaxTexture2DGatherHeight: return it.maxTexture2DGather[1];
    case cudaDevAttrMaxTexture3DWidthAlt: return it.maxTexture3DAlt[0];
    case cudaDevAttrMaxTexture3DHeightAlt: return it.maxTexture3DAlt[1];
    case cudaDevAttrMaxTexture3DDepthAlt: return it.maxTexture3DAlt[2];
    case cudaDevAttrPciDomainId: return it.pciDomainID;
    case cudaDevAttrTexturePitchAlignment: return it.texturePitchAlignment;
    case cudaDevAttrMaxTextureCubemapWidth: return it.maxTextureCubemap;
    case cudaDevAttrMaxTextureCubemapLayeredWidth: return it.maxTextureCubemapLayered[0];
    case cudaDevAttrMaxTextureCubemapLayeredLayers: return it.maxTextureCubemapLayered[1];
    case cudaDevAttrMaxSurface1DWidth: return it.maxSurface1D;
    case cudaDevAttrMaxSurface2DWidth: return it.maxSurface2D[0];
    case cudaDevAttrMaxSurface2DHeight: return it.maxSurface2D[1];
    case cudaDevAttrMaxSurface3DWidth: return it.maxSurface3D[0];
    case cudaDevAttrMaxSurface3DHeight: return it.maxSurface3D[1];
    case cudaDevAttrMaxSurface3DDepth: return it.maxSurface3D[2];
    case cudaDevAttrMaxSurface1DLayeredWidth: return it.maxSurface1DLayered[0];
    case cudaDevAttrMaxSurface1DLayeredLayers: return it.maxSurface1DLayered[1];
    case cudaDevAttrMaxSurface2DLayeredWidth: return it.maxSurface2DLayered[0];
    case cudaDevAttrMaxSurface2DLayeredHeight: return it.maxSurface2DLayered[1];
    case cudaDevAttrMaxSurface2DLayeredLayers: return it.maxSurface2DLayered[2];
    case cudaDevAttrMaxSurfaceCubemapWidth: return it.maxSurfaceCubemap;
    case cudaDevAttrMaxSurfaceCubemapLayeredWidth: return it.maxSurfaceCubemapLayered[0];
    case cudaDevAttrMaxSurfaceCubemapLayeredLayers: return it.maxSurfaceCubemapLayered[1];
    case cudaDevAttrMaxTexture1DLinearWidth: return it.maxTexture1DLinear;
    case cudaDevAttrMaxTexture2DLinearWidth: return it.maxTexture2DLinear[0];
    case cudaDevAttrMaxTexture2DLinearHeight: return it.maxTexture2DLinear[1];
    case cudaDevAttrMaxTexture2DLinearPitch: return it.maxTexture2DLinear[2];
    case cudaDevAttrMaxTexture2DMipmappedWidth: return it.maxTexture2DMipmap[0];
    case cudaDevAttrMaxTexture2DMipmappedHeight: return it.maxTexture2DMipmap[1];
    case cudaDevAttrComputeCapabilityMajor: return it.major;
    case cudaDevAttrComputeCapabilityMinor: return it.minor;
    case cudaDevAttrMaxTexture1DMipmappedWidth: return it.maxTexture1DMipmap;
    case cudaDevAttrStreamPrioritiesSupported: return it.streamPrioritiesSupported;
    case cudaDevAttrGlobalL1CacheSupported: return it.globalL1CacheSupported;
    case cudaDevAttrLocalL1CacheSupported: return it.localL1CacheSupported;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return it.sharedMemPerMultiprocessor;
    case cudaDevAttrMaxRegistersPerMultiprocessor: return it.regsPerMultiprocessor;
    case cudaDevAttrManagedMemory: return it.managedMemory;
    case cudaDevAttrIsMultiGpuBoard: return it.isMultiGpuBoard;
    case cudaDevAttrMultiGpuBoardGroupID: return it.multiGpuBoardGroupID;
    case cudaDevAttrHostNativeAtomicSupported: return it.hostNativeAtomicSupported;
    case cudaDevAttrSingleToDoublePrecisionPerfRatio: return it.singleToDoublePrecisionPerfRatio;
    case cudaDevAttrPageableMemoryAccess: return it.pageableMemoryAccess;
    case cudaDevAttrConcurrentManagedAccess: return it.concurrentManagedAccess;
    case cudaDevAttrComputePreemptionSupported: return it.computePreemptionSupported;
    case cudaDevAttrCanUseHostPointerForRegisteredMem: return it.canUseHostPointerForRegisteredMem;
    case cudaDevAttrCooperativeLaunch: return it.cooperativeLaunch;
    case cudaDevAttrCooperativeMultiDeviceLaunch: return it.cooperativeMultiDeviceLaunch;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return it.sharedMemPerBlockOptin;
    case cudaDevAttrHostRegisterSupported: return it.hostRegisterSupported;
    case cudaDevAttrPageableMemoryAccessUsesHostPageTables: return it.pageableMemoryAccessUsesHostPageTables;
    case cudaDevAttrDirectManagedMemAccessFromHost: return it.directManagedMemAccessFromHost;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return it.maxBlocksPerMultiProcessor;
    case cudaDevAttrMaxPersistingL2CacheSize: return it.persistingL2CacheMaxSize;
    case cudaDevAttrMaxAccessPolicyWindowSize: return it.accessPolicyMaxWindowSize;
    case cudaDevAttrReservedSharedMemoryPerBlock: return it.reservedSharedMemPerBlock;
    case cudaDevAttrSparseCudaArraySupported: return it.sparseCudaArraySupported;
    case cudaDevAttrHostRegisterReadOnlySupported: return it.hostRegisterReadOnlySupported;
    case cudaDevAttrTimelineSemaphoreInteropSupported: return it.timelineSemaphoreInteropSupported;
    case cudaDevAttrMemoryPoolsSupported: return it.memoryPoolsSupported;
    case cudaDevAttrGPUDirectRDMASupported: return it.gpuDirectRDMASupported;
    case cudaDevAttrGPUDirectRDMAFlushWritesOptions: return it.gpuDirectRDMAFlushWritesOptions;
    case cudaDevAttrGPUDirectRDMAWritesOrdering: return it.gpuDirectRDMAWritesOrdering;
    case cudaDevAttrMemoryPoolSupportedHandleTypes: return it.memoryPoolSupportedHandleTypes;
    case cudaDevAttrClusterLaunch: return it.clusterLaunch;
    case cudaDevAttrDeferredMappingCudaArraySupported: return it.deferredMappingCudaArraySupported;
    case cudaDevAttrIpcEventSupport: return it.ipcEventSupported;
    case cudaDevAttrNumaConfig: return it.deviceNumaConfig;
    case cudaDevAttrNumaId: return it.deviceNumaId;
    case cudaDevAttrMpsEnabled: return it.mpsEnabled;
    case cudaDevAttrHostNumaId: return it.hostNumaId;
    case cudaDevAttrGpuPciDeviceId: return it.gpuPciDeviceID;
    case cudaDevAttrGpuPciSubsystemId: return it.gpuPciSubsystemID;
    case cudaDevAttrHostNumaMultinodeIpcSupported: return it.hostNumaMultinodeIpcSupported;
    case cudaDevAttrMemSyncDomainCount:
    case cudaDevAttrLocalityDomainCount: return 1;
    case cudaDevAttrLocalityDomainMultiprocessorCount: return it.multiProcessorCount;
    // clang-format on
    // The others ask for what the card lacks.
    default:
      return 0;
  }
}

}  // namespace

unsigned multiprocessor_count() {
  static const int kCount = properties_of(0).multiProcessorCount;
  return kCount;
}

int described_devices() {
  cudaDeviceProp unused{};
  return read_description(unused, 0);
}

std::size_t card_bytes() {
  cudaDeviceProp it{};
  read_description(it, 0);
  return it.totalGlobalMem != 0 ? it.totalGlobalMem : total_memory();
}

std::size_t most_shared_bytes() {
  cudaDeviceProp it{};
  read_description(it, 0);
  const bool is_exact = checks::is_strict() && it.sharedMemPerBlockOptin != 0;
  return std::max(
      it.sharedMemPerBlockOptin, is_exact ? 0 : kDefaultSharedBytes);
}

}  // namespace uncuda::kernels

using namespace uncuda::kernels;

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return attempt([&] { given(properties) = properties_of(device); });
}

cudaError_t cudaDeviceGetAttribute(
    int* value, cudaDeviceAttr attribute, int device) {
  return attempt([&] {
    given(value) =
        static_cast<int>(attribute_of(properties_of(device), attribute));
  });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int device) {
  return attempt([&] {
    need(text != nullptr && size > 0);
    std::snprintf(text, size, "0000:%02X:00.0", properties_of(device).pciBusID);
  });
}

cudaError_t cudaDeviceGetByPCIBusId(int* device, const char* text) {
  return attempt([&] {
    // The domain before the bus is optional.
    const char* first = std::strchr(&given(text), ':');
    need(first != nullptr);
    const long bus = std::strtol(
        first == std::strrchr(text, ':') ? text : first + 1, nullptr, 16);
    int found = 0;
    while (properties_of(found).pciBusID != bus) {
      ++found;
    }
    given(device) = found;
  });
}
