// What a watched CUDA kernel calls, and the checks that are inlined there.
#include "checks/watcher.h"

namespace uncuda::checks {

// False if a thread needs a closer look.
template <bool kWrites>
[[gnu::always_inline]] inline bool Watcher::watch_together(
    Cursor& cursor, std::size_t bytes, const Gang& gang) {
  const std::size_t last = gang.count - 1;
  std::uintptr_t lowest = gang.address;
  std::uintptr_t highest = gang.address_of(last);
  std::uintptr_t low_bits = gang.address | gang.stride;
  if (gang.stride == kScattered) {
    lowest = low_bits = highest;
    for (std::size_t at = 0; at < last; ++at) {
      const std::uintptr_t address = gang.address_of(at);
      lowest = std::min(lowest, address);
      highest = std::max(highest, address);
      low_bits |= address;
    }
  } else if (gang.stride < 0) {
    std::swap(lowest, highest);
  }
  if (!covers(cursor, lowest, highest, bytes, low_bits, gang.first)) {
    return false;
  }
  if (cursor.is_shared && may_be_unset(cursor, highest + bytes)) {
    skip_written(*cursor.variable);
  }
  if (may_be_unset(cursor, highest + bytes) &&
      (highest - lowest > last * 4 * bytes ||
       has_unset_word(lowest, highest + bytes))) {
    for (std::size_t at = 0; at <= last; ++at) {
      if (const auto own = gang.address_of(at);
          has_unset_word(own, own + bytes)) {
        return false;
      }
    }
  }
  if (cursor.shadow == nullptr) {
    return true;
  }
  // Two readers stand for all.
  if (!kWrites && lowest == highest) {
    return watch_cells<false>(cursor, lowest, bytes, gang.first) &&
           watch_cells<false>(cursor, lowest, bytes, gang.thread(last));
  }
  return std::cmp_equal(gang.stride, bytes) && (bytes & (bytes - 1)) == 0
             ? watch_neighbours<kWrites>(cursor, bytes, gang)
             : watch_apart<kWrites>(cursor, bytes, gang);
}

// The gang stores only after all its checks, but the next thread's check must
// see whether it repeats this value.
void Watcher::store_early(
    const Cursor& cursor, std::uintptr_t address, std::size_t bytes,
    std::uint64_t value) {
  const void* source =
      (cursor.flags & Site::kHasBits) != 0 ? &value : memory_at(value);
  if (source != nullptr && cursor.shadow != nullptr &&
      (cursor.flags & Site::kRelaxed) == 0 &&
      address - cursor.begin < cursor.size) {
    std::memmove(const_cast<void*>(memory_at(address)), source, bytes);
  }
}

template <bool kWrites>
[[gnu::noinline]] bool Watcher::watch_in_turn(
    unsigned site, std::size_t bytes, Gang gang) {
  bool saw_unset = false;
  for (std::size_t at = 0; at < gang.count; ++at) {
    saw_unset |= watch_thread<kWrites>(
        site, gang.address_of(at), bytes, gang.origin, gang.thread(at),
        kWrites ? gang.values[at] : 0);
    if constexpr (kWrites) {
      store_early(cursors_[site], gang.address_of(at), bytes, gang.values[at]);
    }
  }
  return saw_unset;
}

// The most common gang reads what nothing writes meanwhile.
[[gnu::always_inline]] inline bool Watcher::passes_plainly(
    unsigned site, std::size_t bytes, const Gang& gang) {
  Cursor& cursor = cursors_[site];
  if (cursor.shadow != nullptr || gang.stride < 0) {
    return false;
  }
  const std::uintptr_t highest = gang.address_of(gang.count - 1);
  return covers(
             cursor, gang.address, highest, bytes, gang.address | gang.stride,
             gang.first) &&
         !may_be_unset(cursor, highest + bytes);
}

template <bool kWrites>
[[gnu::always_inline]] inline bool Watcher::watch_gang(
    unsigned site, std::size_t bytes, const Gang& gang) {
  return !watch_together<kWrites>(cursors_[site], bytes, gang) &&
         watch_in_turn<kWrites>(site, bytes, gang);
}

// `site` has the access's bytes in its upper half.
// Each `uncuda_watch_` function has a twin for a whole gang.
#define UNCUDA_PLACE                                     \
  Watcher *watcher, [[maybe_unused]] std::uint64_t site, \
      [[maybe_unused]] std::uintptr_t address,           \
      [[maybe_unused]] std::uintptr_t origin, [[maybe_unused]] Progress thread
#define UNCUDA_GANG                                             \
  UNCUDA_PLACE, const std::uint64_t *values, std::size_t count, \
      std::int64_t stride

// It has the same parameters as its caller, which then needs no frame.
[[gnu::noinline]] unsigned watch_reading_gang(UNCUDA_GANG) {
  return watcher->watch_gang<false>(
      site, site >> 32, {address, origin, thread, values, count, stride});
}

extern "C" {

unsigned uncuda_watch_read(UNCUDA_PLACE, std::uint64_t) {
  return watcher->watch_thread<false>(
      site, address, site >> 32, origin, thread, 0);
}

unsigned uncuda_watch_read_gang(UNCUDA_GANG) {
  return watcher->passes_plainly(
             site, site >> 32, {address, origin, thread, values, count, stride})
             ? 0
             : watch_reading_gang(
                   watcher, site, address, origin, thread, values, count,
                   stride);
}

unsigned uncuda_watch_write(UNCUDA_PLACE, std::uint64_t value) {
  return watcher->watch_thread<true>(
      site, address, site >> 32, origin, thread, value);
}

unsigned uncuda_watch_write_gang(UNCUDA_GANG) {
  return watcher->watch_gang<true>(
      site, site >> 32, {address, origin, thread, values, count, stride});
}

unsigned uncuda_watch_shared(UNCUDA_PLACE, std::uint64_t starts_unset) {
  watcher->note_shared(
      site % (1ULL << 32), address, site >> 32, starts_unset != 0);
  return 0;
}

unsigned uncuda_watch_shared_gang(
    UNCUDA_PLACE, std::uint64_t starts_unset, std::size_t, std::int64_t) {
  return uncuda_watch_shared(
      watcher, site, address, origin, thread, starts_unset);
}

// `unset` is 0, or 1 more than a site whose unwritten value the thread has
// used.
unsigned uncuda_watch_end(UNCUDA_PLACE, std::uint64_t unset) {
  if (unset != 0) {
    watcher->tell_unset(unset - 1);
  }
  return 0;
}

unsigned uncuda_watch_end_gang(
    UNCUDA_PLACE, const std::uint64_t* unset, std::size_t count, std::int64_t) {
  for (const std::uint64_t own :
       std::span(unset, watcher->has_read_unset() ? count : 0)) {
    uncuda_watch_end(watcher, site, address, origin, thread, own);
  }
  return 0;
}

void uncuda_note_range(UNCUDA_PLACE, const void* source, std::size_t bytes) {
  watcher->watch(site, address, bytes, origin, thread, source);
}
}

#undef UNCUDA_GANG
#undef UNCUDA_PLACE

}  // namespace uncuda::checks
