// Finds races between streams, by what happens before what. Each stream has a
// vector clock, and all threads of the host share one. It all needs the lock.
#pragma once

#include <unordered_map>

#include "checks/findings.h"
#include "checks/regions.h"

namespace uncuda::checks {

class StreamOrder {
 public:
  // Begins a stream's next piece of work, which `use` then describes.
  void issue(const Work& work);
  void use(
      Region& region, const Footprint& bytes, bool writes,
      std::vector<Finding>& found);

  // torch's allocator gives a freed block to the next tensor of its stream at
  // once, so that tensor inherits the uses which have not ended.
  void vacate(const Region& region);
  void occupy(Region& region);

  void record(const void* event, Stream stream);
  void forget(const void* event) {
    events_.erase(event);
  }
  void wait(Stream waiter, const void* event);
  void wait(Stream waiter, Stream stream);
  void wait_for_device(int device);
  bool is_copying() const;

 private:
  // For each timeline, the latest of its ticks that is known to have ended.
  using Clock = std::vector<std::uint64_t>;
  struct Timeline {
    Stream stream;
    Clock clock{};
    // Its latest use of the host's memory.
    std::uint64_t copying_until = 0;
  };
  struct Vacancy {
    std::uint64_t end;
    std::vector<Pending> pending;
  };
  using CardAddress = std::pair<int, std::uint64_t>;

  // Brings its clock up to what new work in it would follow.
  std::size_t timeline_of(Stream stream);
  void follow(Stream waiter, const Clock& clock);
  bool has_ended(const Pending& use, std::size_t for_timeline) const;

  // The host's is the first.
  std::vector<Timeline> timelines_{{kHost}};
  std::map<std::pair<int, std::uintptr_t>, std::size_t> numbers_;
  std::unordered_map<const void*, Clock> events_;
  std::map<CardAddress, Vacancy> vacancies_;
  Work work_{};
  std::size_t working_ = 0;
};

}  // namespace uncuda::checks
