// Choosing a device, and its settings. They are remembered, and change nothing.
#include <algorithm>
#include <cstdio>
#include <map>
#include <set>

#include "checks/modes.h"
#include "kernels/engine/faults.h"
#include "kernels/runtime/allocations.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/card.h"
#include "kernels/runtime/streams.h"

namespace uncuda::kernels {
namespace {

struct Settings {
  unsigned flags = cudaDeviceMapHost;
  cudaFuncCache cache = cudaFuncCachePreferNone;
  std::set<int> peers;
  std::map<int, std::size_t> limits{
      {cudaLimitStackSize, 1024},
      {cudaLimitPrintfFifoSize, 1 << 20},
      {cudaLimitMallocHeapSize, 8 << 20},
      {cudaLimitDevRuntimeSyncDepth, 2},
      {cudaLimitDevRuntimePendingLaunchCount, 2048},
      {cudaLimitMaxL2FetchGranularity, 64},
      {cudaLimitPersistingL2CacheSize, 0}};
};

Settings& settings(int device = device_hooks().current()) {
  return lasting<std::map<int, Settings>>()[device];
}

std::size_t& limit_of(int limit) {
  need(settings().limits.contains(limit), cudaErrorUnsupportedLimit);
  return settings().limits[limit];
}

void set_flags(int device, unsigned flags) {
  need(flags <= cudaDeviceMask);
  settings(device).flags = flags | cudaDeviceMapHost;
}

thread_local int current_device = 0;

}  // namespace

DeviceHooks& device_hooks() {
  static DeviceHooks hooks{
      described_devices, [] { return current_device; },
      [](int device) { current_device = device; }};
  return hooks;
}

}  // namespace uncuda::kernels

using namespace uncuda::kernels;

cudaError_t cudaGetDeviceCount(int* count) {
  return attempt([&] {
    given(count) = device_hooks().count();
    need(*count != 0, cudaErrorNoDevice);
  });
}

cudaError_t cudaGetDevice(int* device) {
  return attempt([&] { given(device) = device_hooks().current(); });
}

cudaError_t cudaSetDevice(int device) {
  return attempt([&] {
    need_device(device);
    device_hooks().select(device);
  });
}

// All devices are alike.
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted) {
  return attempt([&] {
    need(wanted != nullptr);
    given(device) = 0;
  });
}

cudaError_t cudaSetValidDevices(int* devices, int count) {
  return attempt([&] {
    need(count >= 0);
    std::ranges::for_each(given(devices, count), need_device);
    if (count != 0) {
      device_hooks().select(devices[0]);
    }
  });
}

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags) {
  return attempt_locked([&] {
    need_device(device);
    if ((flags & cudaInitDeviceFlagsAreValid) != 0) {
      set_flags(device, device_flags);
    }
  });
}

// CUDA shows what kernels have printed by now.
cudaError_t cudaDeviceSynchronize() {
  std::fflush(stdout);
  return after_waiting(attempt([] {
    forbid_waiting_for_all();
    uncuda::checks::events().waited_for_device(device_hooks().current());
  }));
}

cudaError_t cudaDeviceReset() {
  std::fflush(stdout);
  clear_fault();
  return attempt_locked([] {
    settings() = {};
    release_device(device_hooks().current());
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return attempt_locked([&] { set_flags(device_hooks().current(), flags); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return attempt_locked([&] { given(flags) = settings().flags; });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return attempt_locked([&] { limit_of(limit) = value; });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return attempt_locked([&] { given(value) = limit_of(limit); });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache cache) {
  return attempt_locked([&] { settings().cache = cache; });
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* cache) {
  return attempt_locked([&] { given(cache) = settings().cache; });
}

cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig /*banks*/) {
  return cudaSuccess;
}

cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* banks) {
  return attempt([&] { given(banks) = cudaSharedMemBankSizeFourByte; });
}

cudaError_t cudaCtxResetPersistingL2Cache() {
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return attempt([&] {
    need_device(device);
    need_device(peer);
    given(can) = device != peer ? 1 : 0;
  });
}

cudaError_t cudaDeviceGetP2PAttribute(
    int* value, cudaDeviceP2PAttr attribute, int device, int peer) {
  return attempt([&] {
    need_success(cudaDeviceCanAccessPeer(value, device, peer));
    need(device != peer, cudaErrorInvalidDevice);
    if (attribute == cudaDevP2PAttrPerformanceRank ||
        attribute == cudaDevP2PAttrOnlyPartialNativeAtomicSupported) {
      *value = 0;
    }
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return attempt_locked([&] {
    need_device(peer);
    need(peer != device_hooks().current(), cudaErrorInvalidDevice);
    need(flags == 0);
    need(
        settings().peers.insert(peer).second,
        cudaErrorPeerAccessAlreadyEnabled);
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return attempt_locked([&] {
    need_device(peer);
    need(settings().peers.erase(peer) != 0, cudaErrorPeerAccessNotEnabled);
  });
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return attempt([&] { given(version) = CUDART_VERSION; });
}

cudaError_t cudaDriverGetVersion(int* version) {
  return cudaRuntimeGetVersion(version);
}
