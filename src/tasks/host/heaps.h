// Shared memory for intermediate tensors.
#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace uncuda::tasks {

// Four first-fit heaps in one mapping. Buffers may be let go on any thread, in
// any order, and keep the mapping alive.
class Heaps : public std::enable_shared_from_this<Heaps> {
 public:
  static constexpr std::size_t kCount = 4;
  static constexpr std::uint64_t kGranule = 1024;

  struct Buffer {
    ~Buffer();

    std::shared_ptr<Heaps> heaps;
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    // By more than its tasks, so waiting will not free it. Only the submitter
    // looks at this.
    bool is_held = true;
  };
  using Lease = std::shared_ptr<Buffer>;

  explicit Heaps(std::uint64_t size_of_each);
  ~Heaps();

  // The living ones that contain the address, or null.
  static std::shared_ptr<Heaps> at(std::uint64_t address);

  std::uint64_t size_of_each() const {
    return size_;
  }

  bool contains(std::uint64_t address) const {
    return address - base_ < kCount * size_;
  }

  // Null if there is no room now.
  Lease try_allocate(std::size_t heap, std::uint64_t size);
  // Whether there will be room once all tasks have ended.
  bool can_ever_fit(std::size_t heap, std::uint64_t size);
  // The live buffer that holds the whole range, or null.
  Lease find(std::uint64_t start, std::uint64_t size);

  // Counts the buffers freed so far.
  std::uint64_t releases();
  void wait_for_release(std::uint64_t seen, std::chrono::milliseconds patience);

 private:
  struct Entry {
    // Valid under the mutex, even once `lease` has expired.
    const Buffer* buffer;
    std::weak_ptr<Buffer> lease;
  };

  void release(const Buffer& buffer);

  std::uint64_t size_;
  std::uint64_t base_ = 0;
  std::mutex mutex_;
  std::condition_variable released_;
  std::uint64_t releases_ = 0;
  // From start to size.
  std::array<std::map<std::uint64_t, std::uint64_t>, kCount> gaps_;
  std::map<std::uint64_t, Entry> buffers_;
};

}  // namespace uncuda::tasks
