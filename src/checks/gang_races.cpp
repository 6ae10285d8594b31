// Looks for races in one access of a whole gang, many cells at a time.
#include <bit>

#include "checks/watcher.h"

namespace uncuda::checks {
namespace {

// Neighbouring cells, each of which one thread of a warp uses.
struct Run {
  std::array<Cell*, Shadow::kLayers> cells;
  std::size_t count;
  // The first cell's. The rank rises by `(cell << up) >> down`.
  Entry first;
  unsigned up, down;
  ThreadOrder::Horizon horizon;
};

// As many cells of a run as fit in `kBytes`. They are compared by the signs of
// differences, since GCC would take a comparison of vectors apart.
template <std::size_t kBytes>
struct Cells {
  using Words [[gnu::vector_size(kBytes)]] = std::int64_t;
  static constexpr std::size_t kCount = kBytes / sizeof(Cell);

  [[gnu::always_inline]] Cells(const Run& run, std::size_t at)
      : run(run), at(at) {
    static constexpr std::array<std::int64_t, 8> kOrder{0, 1, 2, 3, 4, 5, 6, 7};
    std::memcpy(&now, kOrder.data(), kBytes);
    now = (((now + static_cast<std::int64_t>(at)) << run.up) >> run.down) +
          static_cast<std::int64_t>(run.first.bits);
  }

  [[gnu::always_inline]] void get(Shadow::Layer layer, Words& entries) const {
    std::memcpy(&entries, static_cast<void*>(run.cells[layer] + at), kBytes);
  }
  [[gnu::always_inline]] void set(
      Shadow::Layer layer, const Words& entries) const {
    std::memcpy(static_cast<void*>(run.cells[layer] + at), &entries, kBytes);
  }

  // Gives 0 where `ThreadOrder::plainly_precedes` holds, and else -1.
  [[gnu::always_inline]] void find_unordered(
      const Words& entries, Words& found) const {
    const auto [floor, own_begin, own_end, barrier] = run.horizon;
    const Words other_rank = (entries ^ now) & ((1 << Entry::kRankBits) - 1);
    const Words is_own = ~(entries - own_begin) & (entries - own_end);
    found = ~((entries - floor) |
              (is_own & ((entries - barrier) | (other_rank - 1)))) >>
            63;
  }

  const Run& run;
  std::size_t at;
  Words now;
};

// The bits that any call of `step(cells, bits)` has set.
template <std::size_t kBytes, typename Step>
[[gnu::always_inline]] inline std::uint64_t gather(
    const Run& run, const Step& step) {
  typename Cells<kBytes>::Words wide{};
  typename Cells<sizeof(Cell)>::Words narrow{};
  std::size_t at = 0;
  for (; at + Cells<kBytes>::kCount <= run.count; at += Cells<kBytes>::kCount) {
    step(Cells<kBytes>(run, at), wide);
  }
  for (; at < run.count; ++at) {
    step(Cells<sizeof(Cell)>(run, at), narrow);
  }
  std::uint64_t bits = narrow[0];
  for (at = 0; at < Cells<kBytes>::kCount; ++at) {
    bits |= wide[at];
  }
  return bits;
}

#define UNCUDA_STEP                                   \
  [&]<typename Words>(const auto& cells, Words& bits) \
      __attribute__((always_inline))

template <std::size_t kBytes>
[[gnu::always_inline]] inline bool write_run(const Run& run, Shadow& shadow) {
  for (const auto layer :
       {Shadow::kWrites, Shadow::kReads, Shadow::kOtherReads}) {
    if (shadow.is_used[layer].load(std::memory_order_relaxed) &&
        run.first.shares_bytes_with({gather<kBytes>(
            run, UNCUDA_STEP {
              Words earlier, is_unordered;
              cells.get(layer, earlier);
              cells.find_unordered(earlier, is_unordered);
              bits |= earlier & is_unordered;
            })})) {
      return false;
    }
  }
  gather<kBytes>(
      run, UNCUDA_STEP {
        cells.set(Shadow::kWrites, bits = cells.now);
        // The next block most often writes what follows.
        __builtin_prefetch(
            run.cells[Shadow::kWrites] + run.count + cells.at, 1);
      });
  return true;
}

template <std::size_t kBytes>
[[gnu::always_inline]] inline bool read_run(const Run& run, Shadow& shadow) {
  const bool has_writes =
      shadow.is_used[Shadow::kWrites].load(std::memory_order_relaxed);
  const bool has_others =
      shadow.is_used[Shadow::kOtherReads].load(std::memory_order_relaxed);
  return !run.first.shares_bytes_with({gather<kBytes>(
      run, UNCUDA_STEP {
        Words earlier, is_unordered;
        if (has_writes) {
          cells.get(Shadow::kWrites, earlier);
          cells.find_unordered(earlier, is_unordered);
          bits |= earlier & is_unordered;
        }
        cells.get(Shadow::kReads, earlier);
        cells.find_unordered(earlier, is_unordered);
        cells.set(
            Shadow::kReads,
            (earlier & is_unordered) | (cells.now & ~is_unordered));
        if (has_others) {
          cells.get(Shadow::kOtherReads, earlier);
          cells.set(
              Shadow::kOtherReads,
              (cells.now & is_unordered) | (earlier & ~is_unordered));
        } else {
          bits |= is_unordered;
        }
      })});
}

#undef UNCUDA_STEP

// Cells are shared without a lock, and vectors of them cannot be atomic.
#define UNCUDA_WATCH_WITH(name, width, ...)                               \
  template <bool kWrites>                                                 \
  [[gnu::no_sanitize_thread __VA_OPT__(, gnu::target(__VA_ARGS__))]] bool \
  name(const Run& run, Shadow& shadow) {                                  \
    return kWrites ? write_run<width>(run, shadow)                        \
                   : read_run<width>(run, shadow);                        \
  }
UNCUDA_WATCH_WITH(watch_with_any, 16)
#ifdef __x86_64__
UNCUDA_WATCH_WITH(watch_with_avx2, 32, "avx2")
UNCUDA_WATCH_WITH(watch_with_avx512, 64, "avx512f")
#endif
#undef UNCUDA_WATCH_WITH

// False if a thread needs a closer look. It may have noted some reads.
template <bool kWrites>
bool watch_run(const Run& run, Shadow& shadow) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) {
    return watch_with_avx512<kWrites>(run, shadow);
  }
  if (__builtin_cpu_supports("avx2")) {
    return watch_with_avx2<kWrites>(run, shadow);
  }
#endif
  return watch_with_any<kWrites>(run, shadow);
}

}  // namespace

// Each thread's bytes follow those of the one before.
template <bool kWrites>
[[gnu::noinline]] bool Watcher::watch_neighbours(
    Cursor& cursor, std::size_t bytes, Gang gang) {
  const unsigned power = std::countr_zero(bytes);
  const unsigned up = 2 - std::min(power, 2U);
  const unsigned down = power + up - 2;
  for (std::size_t done = 0, part = 0; done < gang.count; done += part) {
    const Progress thread = gang.thread(done);
    const Entry now = entry_of(cursor, thread);
    // Each warp has a time of its own, but most often the same.
    part = warpSize - (thread.rank() % warpSize);
    while (done + part < gang.count &&
           order.time_of(gang.thread(done + part)) == now.time()) {
      part += warpSize;
    }
    part = std::min(part, gang.count - done);
    // Threads that share a cell take turns.
    for (std::size_t turn = 0; turn < std::min<std::size_t>(1 << up, part);
         ++turn) {
      const std::uintptr_t address = gang.address + ((done + turn) * bytes);
      const std::size_t at = (address / 4) - (cursor.begin / 4);
      const Run run{
          {cursor.cells[0] + at, cursor.cells[1] + at, cursor.cells[2] + at},
          (((part - turn - 1) >> up) + 1) << down,
          Entry{now.bits + turn}.for_bytes(address, bytes >> down),
          up,
          down,
          order.horizon(cursor.is_shared)};
      if (!watch_run<kWrites>(run, *cursor.shadow)) {
        return false;
      }
    }
  }
  return true;
}

// Threads may have the same cell, so they cannot share a vector.
template <bool kWrites>
[[gnu::noinline, gnu::no_sanitize_thread]] bool Watcher::watch_apart(
    Cursor& cursor, std::size_t bytes, Gang gang) {
  Shadow& shadow = *cursor.shadow;
  const auto cells = cursor.cells;
  const std::uintptr_t first_cell = cursor.begin / 4;
  for (std::size_t at = 0; at < gang.count;) {
    const Progress thread = gang.thread(at);
    Entry now = entry_of(cursor, thread);
    const auto horizon = order.horizon(cursor.is_shared);
    for (const std::size_t end = std::min<std::size_t>(
             gang.count, at + warpSize - (thread.rank() % warpSize));
         at < end; ++at, ++now.bits) {
      const std::uintptr_t address = gang.address_of(at);
      for (std::size_t done = 0; done < bytes; done += 4) {
        const std::size_t cell = ((address + done) / 4) - first_cell;
        const Run run{
            {cells[0] + cell, cells[1] + cell, cells[2] + cell},
            1,
            now.for_bytes(address, std::min<std::size_t>(bytes, 4)),
            0,
            0,
            horizon};
        if (!(kWrites ? write_run<sizeof(Cell)>(run, shadow)
                      : read_run<sizeof(Cell)>(run, shadow))) {
          return false;
        }
      }
    }
  }
  return true;
}

template bool Watcher::watch_apart<false>(Cursor&, std::size_t, Gang);
template bool Watcher::watch_apart<true>(Cursor&, std::size_t, Gang);
template bool Watcher::watch_neighbours<false>(Cursor&, std::size_t, Gang);
template bool Watcher::watch_neighbours<true>(Cursor&, std::size_t, Gang);

}  // namespace uncuda::checks
