#include "tasks/host/heaps.h"

#include <sys/mman.h>

#include <set>
#include <stdexcept>
#include <string>

#include "tasks/fork_safe_mutex.h"

namespace uncuda::tasks {
namespace {

// No address space is larger.
constexpr std::uint64_t kLargestHeap = std::uint64_t{1} << 56;

std::uint64_t rounded(std::uint64_t size) {
  return (size + Heaps::kGranule - 1) / Heaps::kGranule * Heaps::kGranule;
}

// Never destroyed, since heaps may outlive static objects.
std::set<Heaps*>& living_heaps() {
  static auto* const instance = new std::set<Heaps*>;
  return *instance;
}

}  // namespace

Heaps::Buffer::~Buffer() {
  if (heaps) {
    heaps->release(*this);
  }
}

Heaps::Heaps(std::uint64_t size_of_each) : size_(rounded(size_of_each)) {
  if (size_of_each == 0) {
    return;
  }
  void* const base =
      size_of_each > kLargestHeap
          ? MAP_FAILED
          : mmap(
                nullptr, kCount * size_, PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) {
    throw std::runtime_error(
        "cannot map four heaps of " + std::to_string(size_of_each) +
        " bytes; choose a smaller heap_ring_size");
  }
  base_ = reinterpret_cast<std::uintptr_t>(base);
  for (std::size_t heap = 0; heap < kCount; ++heap) {
    gaps_[heap].emplace(base_ + heap * size_, size_);
  }
  const std::lock_guard lock(fork_safe_mutex<Heaps>());
  living_heaps().insert(this);
}

Heaps::~Heaps() {
  if (base_ == 0) {
    return;
  }
  {
    const std::lock_guard lock(fork_safe_mutex<Heaps>());
    living_heaps().erase(this);
  }
  munmap(reinterpret_cast<void*>(base_), kCount * size_);
}

std::shared_ptr<Heaps> Heaps::at(std::uint64_t address) {
  const std::lock_guard lock(fork_safe_mutex<Heaps>());
  for (Heaps* heaps : living_heaps()) {
    if (heaps->contains(address)) {
      return heaps->weak_from_this().lock();
    }
  }
  return nullptr;
}

Heaps::Lease Heaps::try_allocate(std::size_t heap, std::uint64_t size) {
  size = rounded(size);
  Lease lease = std::make_shared<Buffer>();
  const std::lock_guard lock(mutex_);
  auto& gaps = gaps_[heap];
  for (auto gap = gaps.begin(); gap != gaps.end(); ++gap) {
    const auto [start, room] = *gap;
    if (room >= size) {
      buffers_.emplace(start, Entry{lease.get(), lease});
      auto rest = gaps.extract(gap);
      if (room > size) {
        rest.key() += size;
        rest.mapped() -= size;
        gaps.insert(std::move(rest));
      }
      lease->heaps = shared_from_this();
      lease->start = start;
      lease->size = size;
      return lease;
    }
  }
  return nullptr;
}

bool Heaps::can_ever_fit(std::size_t heap, std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  std::uint64_t from = base_ + heap * size_;
  const std::uint64_t end = from + size_;
  for (auto at = buffers_.lower_bound(from);
       at != buffers_.end() && at->first < end; ++at) {
    if (at->first - from >= size) {
      return true;
    }
    if (const Buffer& buffer = *at->second.buffer; buffer.is_held) {
      from = buffer.start + buffer.size;
    }
  }
  return end - from >= size;
}

Heaps::Lease Heaps::find(std::uint64_t start, std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  const auto above = buffers_.upper_bound(start);
  if (above == buffers_.begin()) {
    return nullptr;
  }
  const auto& [buffer, lease] = std::prev(above)->second;
  const std::uint64_t end = buffer->start + buffer->size;
  return start < end && size <= end - start ? lease.lock() : nullptr;
}

void Heaps::release(const Buffer& buffer) {
  const std::lock_guard lock(mutex_);
  buffers_.erase(buffer.start);
  auto& gaps = gaps_[(buffer.start - base_) / size_];
  const auto join_next = [&](auto gap) {
    const auto next = std::next(gap);
    if (next != gaps.end() && gap->first + gap->second == next->first) {
      gap->second += next->second;
      gaps.erase(next);
    }
  };
  const auto gap = gaps.emplace(buffer.start, buffer.size).first;
  join_next(gap);
  if (gap != gaps.begin()) {
    join_next(std::prev(gap));
  }
  ++releases_;
  released_.notify_one();
}

std::uint64_t Heaps::releases() {
  const std::lock_guard lock(mutex_);
  return releases_;
}

void Heaps::wait_for_release(
    std::uint64_t seen, std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  released_.wait_for(lock, patience, [&] { return releases_ != seen; });
}

}  // namespace uncuda::tasks
