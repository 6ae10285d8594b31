// What is remembered of each 4 bytes that a launch uses.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace uncuda::checks {

// One access, in one word. Times only grow, so an entry from an earlier launch
// is harmless, and shadows are used again without being cleared.
struct Entry {
  static constexpr unsigned kRankBits = 10;
  static constexpr unsigned kMaskAt = kRankBits;
  // A write of the value that another thread has just written.
  static constexpr std::uint64_t kRepeats = 1U << 14;
  static constexpr unsigned kLabelAt = 15;
  static constexpr unsigned kTimeAt = 26;
  static constexpr unsigned kLabels = 1U << (kTimeAt - kLabelAt);
  // Vector instructions compare signed numbers.
  static constexpr std::uint64_t kEndOfTime = std::uint64_t{1}
                                              << (63 - kTimeAt);

  // They lie within one cell.
  Entry for_bytes(std::uintptr_t address, std::size_t count) const {
    return {bits | ((1U << count) - 1) << (address % 4) << kMaskAt};
  }

  unsigned rank() const {
    return bits % (1U << kRankBits);
  }
  bool shares_bytes_with(Entry other) const {
    return (bits & other.bits & (0xFU << kMaskAt)) != 0;
  }
  unsigned label() const {
    return (bits >> kLabelAt) % kLabels;
  }
  std::uint64_t time() const {
    return bits >> kTimeAt;
  }

  std::uint64_t bits;
};

// Threads of the host share a cell without a lock. At worst an entry is lost.
class Cell {
 public:
  Entry get() const {
    return {bits_.load(std::memory_order_relaxed)};
  }
  void set(Entry entry) {
    bits_.store(entry.bits, std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> bits_;
};

class Shadow {
 public:
  // With two readers kept, one of them is not the thread that then writes.
  enum Layer { kWrites, kReads, kOtherReads, kLayers };

  // Throws std::bad_alloc.
  explicit Shadow(std::size_t bytes);
  Shadow(const Shadow&) = delete;
  Shadow& operator=(const Shadow&) = delete;
  ~Shadow();

  Cell* layer(Layer which) const {
    return cells_ + (which * capacity_);
  }

  // A layer that is not in use need not be read.
  std::array<std::atomic<bool>, kLayers> is_used{};

 private:
  Cell* cells_ = nullptr;
  std::size_t capacity_;
};

}  // namespace uncuda::checks
