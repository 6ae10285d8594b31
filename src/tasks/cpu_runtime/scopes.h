// Scopes, and the memory of the outputs allocated in them.
//
// Nothing waits for memory. A task that reuses some is ordered after its former
// users like any other writer.
#pragma once

#include <sys/mman.h>
#include <uncuda/tasks/runtime.h>

#include "tasks/cpu_runtime/fatal.h"

namespace uncuda::tasks::cpu {

class Scopes {
 public:
  Scopes() = default;
  Scopes(const Scopes&) = delete;
  Scopes& operator=(const Scopes&) = delete;

  ~Scopes() {
    for (const Heap& heap : heaps_) {
      if (heap.base != nullptr) {
        munmap(heap.base, kReserved);
      }
    }
  }

  // Leaves only a run's implicit scope. No task may be unfinished.
  void restart() {
    open_.clear();
    for (Heap& heap : heaps_) {
      heap.head = 0;
      heap.untracked_users.clear();
    }
    begin();
  }

  void begin() {
    const bool shares_heap = open_.size() >= heaps_.size();
    open_.push_back(shares_heap ? open_.back() : Open{});
    open_.back().serial = ++serials_;
    if (open_.size() > kMaxDepth) {
      throw Fatal(kScopeDeadlock, "scopes nest at most 64 deep");
    }
  }

  void end() {
    if (open_.size() > 1) {
      open_.pop_back();
    }
  }

  // Gives `tensor` memory that lasts until the current scope ends.
  void allocate(Tensor& tensor, Submitter& submitter) {
    Open& scope = open_.back();
    Heap& heap = heap_at(open_.size() - 1);
    if (tensor.buffer.size > kCapacity - scope.live) {
      throw Fatal(
          kHeapDeadlock,
          "one scope's outputs exceed 256 MiB; allocate them in inner scopes");
    }
    const std::size_t size =
        (tensor.buffer.size + kAlignment - 1) / kAlignment * kAlignment;
    if (heap.head - scope.top > kReuseAfter || heap.head + size > kReserved) {
      if (!heap.untracked_users.empty()) {
        heap.untracked_users = {submitter.submit(
            {writes(heap.base + scope.top, heap.head - scope.top)}, [] {},
            heap.untracked_users)};
      }
      heap.head = scope.top;
    }
    if (heap.head + size > kReserved) {
      throw Fatal(kHeapDeadlock, "the heap of the deepest scopes is full");
    }
    tensor.buffer.addr =
        reinterpret_cast<std::uint64_t>(mapped(heap) + heap.head);
    tensor.scope = scope.serial;
    scope.top = heap.head += size;
    scope.live += size;
  }

  // Throws if the scope of this allocated tensor has ended.
  std::size_t depth_of(const Tensor& tensor) const {
    for (std::size_t depth = 0; depth < open_.size(); ++depth) {
      if (open_[depth].serial == tensor.scope) {
        return depth;
      }
    }
    throw Fatal(
        kBadArguments,
        "a tensor was used after the scope that allocated it had ended");
  }

  // Holds back the reuse of `tensor` for a task that declares no access to it.
  void retain(const Tensor& tensor, TaskId user, Submitter& submitter) {
    std::vector<TaskId>& users = heap_at(depth_of(tensor)).untracked_users;
    users.push_back(user);
    if (users.size() == kMaxUntracked) {
      users = {submitter.submit({}, [] {}, users)};
    }
  }

 private:
  static constexpr std::size_t kCapacity = std::size_t{256} << 20;
  static constexpr std::size_t kReserved = 2 * kCapacity;
  // Reusing memory at once would make independent scopes wait for each other.
  static constexpr std::size_t kReuseAfter = std::size_t{16} << 20;
  static constexpr std::size_t kAlignment = 1024;
  static constexpr std::size_t kMaxDepth = 64;
  static constexpr std::size_t kMaxUntracked = 1024;

  struct Heap {
    char* base = nullptr;
    std::size_t head = 0;
    std::vector<TaskId> untracked_users;
  };

  struct Open {
    std::uint64_t serial = 0;
    // The end and the sum of what it, and the scopes around it, hold of its
    // heap.
    std::size_t top = 0;
    std::size_t live = 0;
  };

  Heap& heap_at(std::size_t depth) {
    return heaps_[std::min(depth, heaps_.size() - 1)];
  }

  static char* mapped(Heap& heap) {
    if (heap.base == nullptr) {
      void* base = mmap(
          nullptr, kReserved, PROT_READ | PROT_WRITE,
          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (base == MAP_FAILED) {
        throw Fatal(kHeapDeadlock, "there is no memory for outputs");
      }
      heap.base = static_cast<char*>(base);
    }
    return heap.base;
  }

  std::array<Heap, 4> heaps_;
  std::vector<Open> open_;
  std::uint64_t serials_ = 0;
};

}  // namespace uncuda::tasks::cpu
