#include "kernels/runtime/graph_memory.h"

#include <uncuda/cuda/parts/graphs.h>

#include <map>

#include "kernels/runtime/allocations.h"
#include "kernels/runtime/calls.h"

namespace uncuda::kernels {
namespace {

using ByAddress = std::map<const void*, GraphMemory*>;

struct Figures {
  Usage used;
  Usage reserved;
};

Figures& figures(int device) {
  return lasting<std::map<int, Figures>>()[device];
}

Usage& usage_for(int device, cudaGraphMemAttributeType attribute) {
  need_device(device);
  return attribute <= cudaGraphMemAttrUsedMemHigh ? figures(device).used
                                                  : figures(device).reserved;
}

bool is_peak(cudaGraphMemAttributeType attribute) {
  return attribute == cudaGraphMemAttrUsedMemHigh ||
         attribute == cudaGraphMemAttrReservedMemHigh;
}

}  // namespace

GraphMemory::GraphMemory(std::size_t bytes, int device)
    : bytes_(bytes), device_(device) {
  const auto lock = lock_runtime();
  need_device(device);
  Allocation& made = given(
      add_allocation(bytes, Origin::kGraph, device), cudaErrorMemoryAllocation);
  made.usage = &figures(device).reserved;
  made.usage->add(bytes);
  address_ = made.start;
  lasting<ByAddress>()[address_] = this;
}

GraphMemory::~GraphMemory() {
  const auto lock = lock_runtime();
  lasting<ByAddress>().erase(address_);
  remove_allocation(*allocation_at(address_));
}

std::shared_ptr<GraphMemory> GraphMemory::at(const void* address) {
  const auto lock = lock_runtime();
  const auto found = lasting<ByAddress>().find(address);
  return found == lasting<ByAddress>().end()
             ? nullptr
             : found->second->weak_from_this().lock();
}

bool GraphMemory::is_in_use() const {
  const auto lock = lock_runtime();
  return in_use_ != nullptr;
}

void GraphMemory::acquire() {
  const auto lock = lock_runtime();
  need(!is_in_use());
  in_use_ = shared_from_this();
  figures(device_).used.add(bytes_);
}

bool GraphMemory::release() {
  const auto lock = lock_runtime();
  const std::shared_ptr<GraphMemory> self = std::move(in_use_);
  figures(device_).used.current -= self ? bytes_ : 0;
  return self != nullptr;
}

bool release_graph_memory(const void* address) {
  const auto memory = GraphMemory::at(address);
  return memory && memory->release();
}

}  // namespace uncuda::kernels

using namespace uncuda::kernels;

// A graph's memory goes with the graph, and no sooner.
cudaError_t cudaDeviceGraphMemTrim(int device) {
  return attempt([&] { need_device(device); });
}

cudaError_t cudaDeviceGetGraphMemAttribute(
    int device, cudaGraphMemAttributeType attribute, void* value) {
  return attempt_locked([&] {
    const Usage& usage = usage_for(device, attribute);
    given(static_cast<std::uint64_t*>(value)) =
        is_peak(attribute) ? usage.most : usage.current;
  });
}

cudaError_t cudaDeviceSetGraphMemAttribute(
    int device, cudaGraphMemAttributeType attribute, void* value) {
  return attempt_locked([&] {
    Usage& usage = usage_for(device, attribute);
    need(is_peak(attribute) && given(static_cast<std::uint64_t*>(value)) == 0);
    usage.most = usage.current;
  });
}
