// Allocation in the order of a stream. A pool keeps nothing back, so what it
// has reserved is what is in use.
#include <uncuda/cuda/parts/pools.h>

#include <array>
#include <deque>
#include <map>

#include "kernels/runtime/allocations.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/graph_memory.h"
#include "kernels/runtime/streams.h"

using namespace uncuda::kernels;

namespace {

// A device's number, or else `cudaCpuDeviceId`.
int place_of(const cudaMemLocation& location) {
  need(location.type != cudaMemLocationTypeInvalid);
  if (location.type != cudaMemLocationTypeDevice) {
    return cudaCpuDeviceId;
  }
  need_device(location.id);
  return location.id;
}

}  // namespace

struct CUmemPoolHandle_st {
  cudaMemPoolProps properties;
  bool is_default = false;
  Usage usage{};
  std::uint64_t threshold = 0;
  // The three attributes that allow reuse.
  std::array<int, 3> reuse{1, 1, 1};
  std::map<int, cudaMemAccessFlags> access{};
};

namespace {

struct Pools {
  struct Choice {
    cudaMemPool_t by_default = nullptr;
    cudaMemPool_t current = nullptr;
  };

  // None is removed, since its memory may outlive it.
  std::deque<CUmemPoolHandle_st> all;
  std::map<std::pair<int, cudaMemAllocationType>, Choice> choices;
};

cudaMemPool_t add_pool(const cudaMemPoolProps& properties) {
  need(
      properties.allocType == cudaMemAllocationTypePinned ||
      properties.allocType == cudaMemAllocationTypeManaged);
  const int place = place_of(properties.location);
  auto& pool =
      lasting<Pools>().all.emplace_back(CUmemPoolHandle_st{properties});
  pool.access[place] = cudaMemAccessFlagsProtReadWrite;
  return &pool;
}

Pools::Choice& choice_for(
    const cudaMemLocation& location, cudaMemAllocationType type) {
  Pools::Choice& choice = lasting<Pools>().choices[{place_of(location), type}];
  if (choice.by_default == nullptr) {
    cudaMemPoolProps properties{};
    properties.allocType = type;
    properties.location = location;
    choice.current = choice.by_default = add_pool(properties);
    choice.by_default->is_default = true;
  }
  return choice;
}

Pools::Choice& choice_for(int device) {
  return choice_for(
      {cudaMemLocationTypeDevice, {device}}, cudaMemAllocationTypePinned);
}

void* allocate_from(CUmemPoolHandle_st& pool, size_t bytes) {
  const cudaMemPoolProps& properties = pool.properties;
  const int place = place_of(properties.location);
  need(
      properties.maxSize == 0 ||
          bytes <= properties.maxSize - pool.usage.current,
      cudaErrorMemoryAllocation);
  Origin origin = place == cudaCpuDeviceId ? Origin::kPinned : Origin::kDevice;
  if (properties.allocType == cudaMemAllocationTypeManaged) {
    origin = Origin::kManaged;
  }
  Allocation& made = given(
      add_allocation(bytes, origin, std::max(place, 0)),
      cudaErrorMemoryAllocation);
  made.usage = &pool.usage;
  pool.usage.add(bytes);
  return made.start;
}

template <typename T>
void put(void* to, T value) {
  given(static_cast<T*>(to)) = value;
}

}  // namespace

cudaError_t cudaMallocFromPoolAsync(
    void** memory, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return attempt_locked([&] {
    given(memory) = nullptr;
    cudaGraphNodeParams node = parameters_for(cudaGraphNodeTypeMemAlloc);
    node.alloc.poolProps = given(pool).properties;
    node.alloc.bytesize = bytes;
    if (bytes != 0) {
      *memory = is_captured(stream)
                    ? record(stream, work_of(node)).work.parameters.alloc.dptr
                    : allocate_from(*pool, bytes);
    }
  });
}

cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t stream) {
  return attempt_locked([&] {
    need_success(cudaMallocFromPoolAsync(
        memory, bytes, choice_for(device_of(stream)).current, stream));
  });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return attempt_locked([&] {
    if (memory != nullptr && is_captured(stream)) {
      cudaGraphNodeParams node = parameters_for(cudaGraphNodeTypeMemFree);
      node.free.dptr = memory;
      record(stream, work_of(node));
    } else {
      need(
          memory == nullptr || release(memory) || release_graph_memory(memory));
    }
  });
}

cudaError_t cudaMemPoolCreate(
    cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return attempt_locked([&] {
    if (given(properties).handleTypes != cudaMemHandleTypeNone) {
      unsupported(
          "a memory pool for other processes", "give it cudaMemHandleTypeNone");
    }
    given(pool) = add_pool(*properties);
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return attempt_locked([&] {
    need(!given(pool).is_default);
    auto& choice =
        choice_for(pool->properties.location, pool->properties.allocType);
    choice.current =
        choice.current == pool ? choice.by_default : choice.current;
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t /*bytes*/) {
  return require(pool != nullptr);
}

cudaError_t cudaMemGetDefaultMemPool(
    cudaMemPool_t* pool, cudaMemLocation* location,
    cudaMemAllocationType type) {
  return attempt_locked(
      [&] { given(pool) = choice_for(given(location), type).by_default; });
}

cudaError_t cudaMemGetMemPool(
    cudaMemPool_t* pool, cudaMemLocation* location,
    cudaMemAllocationType type) {
  return attempt_locked(
      [&] { given(pool) = choice_for(given(location), type).current; });
}

cudaError_t cudaMemSetMemPool(
    cudaMemLocation* location, cudaMemAllocationType type, cudaMemPool_t pool) {
  return attempt_locked([&] {
    need(
        place_of(given(pool).properties.location) ==
            place_of(given(location)) &&
        pool->properties.allocType == type);
    choice_for(*location, type).current = pool;
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return attempt_locked([&] { given(pool) = choice_for(device).by_default; });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return attempt_locked([&] { given(pool) = choice_for(device).current; });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  cudaMemLocation location{cudaMemLocationTypeDevice, {device}};
  return cudaMemSetMemPool(&location, cudaMemAllocationTypePinned, pool);
}

cudaError_t cudaMemPoolSetAttribute(
    cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return attempt_locked([&] {
    need(pool != nullptr && value != nullptr && attribute > 0);
    if (attribute < cudaMemPoolAttrReleaseThreshold) {
      pool->reuse[attribute - 1] = *static_cast<int*>(value);
    } else if (attribute == cudaMemPoolAttrReleaseThreshold) {
      pool->threshold = *static_cast<std::uint64_t*>(value);
    } else {
      need(
          attribute == cudaMemPoolAttrReservedMemHigh ||
          attribute == cudaMemPoolAttrUsedMemHigh);
      need(*static_cast<std::uint64_t*>(value) == 0);
      pool->usage.most = pool->usage.current;
    }
  });
}

cudaError_t cudaMemPoolGetAttribute(
    cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return attempt_locked([&] {
    const cudaMemPoolProps& properties = given(pool).properties;
    switch (attribute) {
      case cudaMemPoolReuseFollowEventDependencies:
      case cudaMemPoolReuseAllowOpportunistic:
      case cudaMemPoolReuseAllowInternalDependencies:
        return put(value, pool->reuse[attribute - 1]);
      case cudaMemPoolAttrReleaseThreshold:
        return put(value, pool->threshold);
      case cudaMemPoolAttrReservedMemCurrent:
      case cudaMemPoolAttrUsedMemCurrent:
        return put(value, pool->usage.current);
      case cudaMemPoolAttrReservedMemHigh:
      case cudaMemPoolAttrUsedMemHigh:
        return put(value, pool->usage.most);
      case cudaMemPoolAttrAllocationType:
        return put(value, properties.allocType);
      case cudaMemPoolAttrExportHandleTypes:
        return put(value, properties.handleTypes);
      case cudaMemPoolAttrLocationId:
        return put(value, properties.location.id);
      case cudaMemPoolAttrLocationType:
        return put(value, properties.location.type);
      case cudaMemPoolAttrMaxPoolSize:
        return put(value, properties.maxSize);
      case cudaMemPoolAttrHwDecompressEnabled:
        return put(value, 0);
      default:
        need(false);
    }
  });
}

cudaError_t cudaMemPoolSetAccess(
    cudaMemPool_t pool, const cudaMemAccessDesc* grants, size_t count) {
  return attempt_locked([&] {
    for (const cudaMemAccessDesc& grant : given(grants, count)) {
      given(pool).access[place_of(grant.location)] = grant.flags;
    }
  });
}

cudaError_t cudaMemPoolGetAccess(
    cudaMemAccessFlags* flags, cudaMemPool_t pool, cudaMemLocation* location) {
  return attempt_locked(
      [&] { given(flags) = given(pool).access[place_of(given(location))]; });
}
