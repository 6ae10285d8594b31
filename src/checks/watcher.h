// Checks the accesses of the blocks that one thread of the host runs.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>

#include "checks/launch_watch.h"
#include "checks/unset.h"

namespace uncuda::checks {

// Set once kernels may have allocated memory, which nobody announces.
inline std::atomic<bool> has_unknown_memory{false};

class Watcher {
 public:
  // How the engine ends a launch. It does not return.
  using Stop = void (*)(int error, const char* cause, unsigned rank);
  // The calling thread's shared memory, given a variable in it.
  using FindShared = std::span<std::byte> (*)(const void* variable);

  Watcher(LaunchWatch& launch, Stop stop, FindShared find_shared);

  void begin_block(uint3 index);
  // Hands the launch what has been gathered since the last call.
  void flush();

  // It comes before the access. `value` is what a write stores, or null.
  void watch(
      unsigned site, std::uintptr_t address, std::size_t bytes,
      std::uintptr_t origin, Progress thread, const void* value);

  // The same for an ordinary access of a site whose size is fixed. It calls
  // nothing, and leaves any other to `watch` by returning false.
  template <bool kWrites>
  bool watch_quickly(
      unsigned site, std::uintptr_t address, std::size_t bytes,
      Progress thread) {
    Cursor& cursor = cursors_[site];
    if (address - cursor.begin >= cursor.quick_size ||
        (address & cursor.misalignment) != 0) {
      return false;
    }
    cursor.lowest = std::min(cursor.lowest, address);
    cursor.highest = std::max(cursor.highest, address + bytes);
    if (cursor.shadow == nullptr) {
      return true;
    }
    const std::uint64_t time = order.time_if_known(thread);
    return time != 0 &&
           watch_cell_quickly<kWrites>(
               cursor, address, bytes,
               {time << Entry::kTimeAt | cursor.label | thread.rank()});
  }

  ThreadOrder order;

 private:
  // Where a site last was. Most accesses stay there.
  struct Cursor {
    std::uintptr_t begin = 0;
    std::size_t size = 0;
    // The offsets at which `watch_quickly` may do it all.
    std::size_t quick_size = 0;
    std::uintptr_t origin = 0;
    std::uintptr_t lowest = UINTPTR_MAX, highest = 0;
    // Null if there is nothing to check but the bounds.
    Shadow* shadow = nullptr;
    // Each layer's cell for `begin`.
    std::array<Cell*, Shadow::kLayers> cells{};
    LaunchWatch::Target* target = nullptr;
    std::uint64_t label = 0;
    std::uint32_t misalignment = 0;
    std::uint32_t flags = 0;
    bool is_shared = false;
    bool looks_for_unset = false;
    // The barriers that the first thread of a block had passed here.
    bool is_reached = false;
    std::uint16_t first_rank = 0;
    std::uint32_t barriers = 0;
  };

  template <bool kWrites>
  [[gnu::always_inline]] bool watch_cell_quickly(
      Cursor& cursor, std::uintptr_t address, std::size_t bytes, Entry now) {
    const std::size_t at = (address / 4) - (cursor.begin / 4);
    const auto is_used = [&](Shadow::Layer layer) {
      return cursor.shadow->is_used[layer].load(std::memory_order_relaxed);
    };
    const auto is_past = [&](Shadow::Layer layer) {
      return order.plainly_precedes(
          cursor.cells[layer][at].get(), now.rank(), cursor.is_shared);
    };
    if ((is_used(Shadow::kWrites) && !is_past(Shadow::kWrites)) ||
        (kWrites && is_used(Shadow::kReads) &&
         (!is_past(Shadow::kReads) ||
          (is_used(Shadow::kOtherReads) && !is_past(Shadow::kOtherReads))))) {
      return false;
    }
    Shadow::Layer layer = Shadow::kWrites;
    if constexpr (!kWrites) {
      layer = is_past(Shadow::kReads) ? Shadow::kReads : Shadow::kOtherReads;
      if (!is_used(layer) || is_unset(cursor, address, at)) {
        return false;
      }
    }
    cursor.cells[layer][at].set(now.for_bytes(address, bytes));
    return true;
  }

  bool is_unset(
      const Cursor& cursor, std::uintptr_t address, std::size_t cell) const {
    return cursor.looks_for_unset &&
           (cursor.is_shared
                ? order.is_of_earlier_block(
                      cursor.cells[Shadow::kWrites][cell].get())
                : std::memcmp(memory_at(address / 4 * 4), &kUnsetWord, 4) == 0);
  }

  template <bool kWrites>
  void watch_bytes(
      unsigned site, std::uintptr_t address, std::size_t bytes,
      std::uintptr_t origin, Progress thread, const void* value);
  bool aim(
      Cursor& cursor, std::uintptr_t address, std::size_t bytes,
      std::uintptr_t origin, unsigned rank);
  void aim_at_shared(Cursor& cursor, std::uintptr_t begin, std::size_t size);
  void flush(Cursor& cursor);
  template <bool kWrites>
  void watch_cell(
      Cursor& cursor, std::uintptr_t address, std::size_t bytes, Entry now,
      const void* value);
  void look_closer(Cursor& cursor, Progress thread);
  bool conflicts(const Cursor& cursor, Entry earlier, Entry now);

  const Site& site_of(const Cursor& cursor) const {
    return launch_.sites[&cursor - cursors_.data()];
  }
  std::string side(const Cursor& cursor, unsigned rank) const;
  void tell(
      const Cursor& cursor, unsigned rank, std::string_view kind,
      const std::string& summary, std::string_view fix);
  void tell_outside(
      const Cursor& cursor, std::uintptr_t address, std::size_t bytes,
      std::uintptr_t begin, std::uintptr_t end, const char* memory,
      unsigned rank);
  void tell_race(const Cursor& cursor, Entry earlier, Entry now);
  void tell_unset(Cursor& cursor, unsigned rank);

  LaunchWatch& launch_;
  Stop stop_;
  FindShared find_shared_;
  std::vector<Cursor> cursors_;
  std::vector<Cursor*> after_barriers_;
  std::span<std::byte> shared_;
  std::unique_ptr<Shadow> shared_shadow_;
};

}  // namespace uncuda::checks
