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

  Watcher(LaunchWatch& launch, Stop stop);

  void begin_block(uint3 index);
  // Each gang announces all shared variables as it starts, in order. No `bytes`
  // stands for the launch's dynamic shared memory.
  void note_shared(
      std::size_t number, std::uintptr_t begin, std::size_t bytes,
      bool starts_unset);
  // Hands the launch what has been gathered since the last call.
  void flush();

  // One access of threads whose ranks follow each other.
  struct Gang {
    std::uintptr_t address_of(std::size_t at) const {
      return stride == kScattered
                 ? static_cast<const std::uintptr_t*>(memory_at(address))[at]
                 : address + (at * stride);
    }
    Progress thread(std::size_t at) const {
      return {first.bits + at};
    }

    std::uintptr_t address, origin;
    Progress first;
    // Of a write.
    const std::uint64_t* values;
    std::size_t count;
    std::int64_t stride;
  };

  // These come before the access, and say whether it reads unwritten memory.
  // `value` is what a write stores, or null.
  bool watch(
      unsigned site, std::uintptr_t address, std::size_t bytes,
      std::uintptr_t origin, Progress thread, const void* value);
  // For a site whose size is fixed. `value` is as `Site::kHasBits` says.
  template <bool kWrites>
  [[gnu::always_inline]] bool watch_thread(
      unsigned site, std::uintptr_t address, std::size_t bytes,
      std::uintptr_t origin, Progress thread, std::uint64_t value) {
    Cursor& cursor = cursors_[site];
    if (covers(cursor, address, address, bytes, address, thread) &&
        watch_cells<kWrites>(cursor, address, bytes, thread)) [[likely]] {
      return false;
    }
    return watch_closely(site, address, bytes, origin, thread, value);
  }
  template <bool kWrites>
  bool watch_gang(unsigned site, std::size_t bytes, const Gang& gang);
  // If so, a read needs no `watch_gang`.
  bool passes_plainly(unsigned site, std::size_t bytes, const Gang& gang);

  bool has_read_unset() const {
    return launch_.has_read_unset;
  }
  // Reports the latest read of unwritten memory at this site.
  void tell_unset(unsigned site);
  // For a launch that has failed, and so cannot tell which of them mattered.
  void tell_all_unset();

  ThreadOrder order;

 private:
  struct SharedVariable {
    std::uintptr_t begin;
    std::size_t bytes;
    bool is_dynamic;
    // Null unless it sanitizes.
    std::unique_ptr<Shadow> shadow;
    // This block has written all that is before it.
    std::uintptr_t written_until = 0;
  };

  // Where a site last was. Most accesses stay there.
  struct Cursor {
    std::uintptr_t begin = 0;
    std::size_t size = 0;
    // The offsets that `covers` accepts.
    std::size_t quick_size = 0;
    std::uintptr_t origin = 0;
    std::uintptr_t lowest = UINTPTR_MAX, highest = 0;
    // Null if there can be no race.
    Shadow* shadow = nullptr;
    // Each layer's cell for `begin`.
    std::array<Cell*, Shadow::kLayers> cells{};
    LaunchWatch::Target* target = nullptr;
    // If `is_shared`.
    SharedVariable* variable = nullptr;
    std::uint64_t label = 0;
    std::uint32_t misalignment = 0;
    std::uint32_t flags = 0;
    bool is_shared = false;
    bool looks_for_unset = false;
    // The barriers that the first thread of a block had passed here.
    bool is_reached = false;
    std::uint16_t first_rank = 0;
    std::uint32_t barriers = 0;
    // The latest read of unwritten memory, and where that was allocated. Shared
    // memory has null.
    LaunchWatch::Access unset_read{};
    const char* unset_made_at = nullptr;
  };

  // Whether accesses that start between two addresses need no closer look than
  // one at their cells. `low_bits` has the bits of all their addresses.
  [[gnu::always_inline]] static bool covers(
      Cursor& cursor, std::uintptr_t lowest, std::uintptr_t highest,
      std::size_t bytes, std::uintptr_t low_bits, Progress thread) {
    if (std::max(lowest - cursor.begin, highest - cursor.begin) >=
            cursor.quick_size ||
        (low_bits & cursor.misalignment) != 0 ||
        ((cursor.flags & Site::kAfterBarrier) != 0 &&
         (!cursor.is_reached || cursor.barriers != thread.barriers()))) {
      return false;
    }
    cursor.lowest = std::min(cursor.lowest, lowest);
    cursor.highest = std::max(cursor.highest, highest + bytes);
    return true;
  }

  // Of what ends here.
  [[gnu::always_inline]] static bool may_be_unset(
      const Cursor& cursor, std::uintptr_t end) {
    return cursor.looks_for_unset &&
           (!cursor.is_shared || end > cursor.variable->written_until);
  }

  Entry entry_of(const Cursor& cursor, Progress thread) {
    return {
        order.time_of(thread) << Entry::kTimeAt | cursor.label | thread.rank()};
  }

  // False if they need a closer look.
  template <bool kWrites>
  [[gnu::always_inline]] bool watch_cells(
      Cursor& cursor, std::uintptr_t address, std::size_t bytes,
      Progress thread) {
    for (const std::uintptr_t end = address + bytes; address < end;
         address += 4) {
      if ((!kWrites && may_be_unset(cursor, address + 1) &&
           has_unset_word(address, address + 1)) ||
          (cursor.shadow != nullptr &&
           !watch_cell_quickly<kWrites>(
               cursor, address, std::min<std::size_t>(bytes, 4),
               entry_of(cursor, thread)))) {
        return false;
      }
    }
    return true;
  }

  template <bool kWrites>
  [[gnu::always_inline]] bool watch_cell_quickly(
      Cursor& cursor, std::uintptr_t address, std::size_t bytes, Entry now) {
    const std::size_t at = (address / 4) - (cursor.begin / 4);
    const auto is_used = [&](Shadow::Layer layer) {
      return cursor.shadow->is_used[layer].load(std::memory_order_relaxed);
    };
    const auto is_past =
        [&](Shadow::Layer layer) __attribute__((always_inline)) {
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
      if (!is_used(layer)) {
        return false;
      }
    }
    cursor.cells[layer][at].set(now.for_bytes(address, bytes));
    return true;
  }

  bool watch_closely(
      unsigned site, std::uintptr_t address, std::size_t bytes,
      std::uintptr_t origin, Progress thread, std::uint64_t value);
  template <bool kWrites>
  bool watch_together(Cursor& cursor, std::size_t bytes, const Gang& gang);
  template <bool kWrites>
  bool watch_neighbours(Cursor& cursor, std::size_t bytes, Gang gang);
  template <bool kWrites>
  bool watch_apart(Cursor& cursor, std::size_t bytes, Gang gang);
  template <bool kWrites>
  bool watch_in_turn(unsigned site, std::size_t bytes, Gang gang);
  static void store_early(
      const Cursor& cursor, std::uintptr_t address, std::size_t bytes,
      std::uint64_t value);
  bool note_unset(Cursor& cursor, std::uintptr_t word, unsigned rank);
  template <bool kWrites>
  bool watch_bytes(
      unsigned site, std::uintptr_t address, std::size_t bytes,
      std::uintptr_t origin, Progress thread, const void* value);
  bool aim(
      Cursor& cursor, std::uintptr_t address, std::size_t bytes,
      std::uintptr_t origin, unsigned rank);
  SharedVariable* shared_near(std::uintptr_t address);
  void skip_written(SharedVariable& variable) const;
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

  LaunchWatch& launch_;
  Stop stop_;
  std::vector<Cursor> cursors_;
  std::vector<Cursor*> after_barriers_;
  std::deque<SharedVariable> shared_;
  // How many of them this block has announced.
  std::size_t shared_in_block_ = 0;
};

}  // namespace uncuda::checks
