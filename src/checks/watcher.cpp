#include "checks/watcher.h"

#include "checks/modes.h"

namespace uncuda::checks {
namespace {

constexpr int kIllegalAddress = 700;
constexpr int kMisalignedAddress = 716;
// An address this near to a block is taken for a miss of that block.
constexpr std::size_t kNearMiss = 4096;
// Half of the gap between two shared variables.
constexpr std::size_t kNearSharedMiss = 1024;
// All memory has a margin after it, so a write this far out harms nothing.
constexpr std::size_t kHarmlessOverrun = 512;
constexpr std::uint32_t kPlainRead =
    Site::kOnlyMoves | Site::kFromArgument | Site::kIsGlobal;

}  // namespace

Watcher::Watcher(LaunchWatch& launch, Stop stop)
    : order(launch.blocks),
      launch_(launch),
      stop_(stop),
      cursors_(launch.sites.size()) {
  for (Cursor& cursor : cursors_) {
    cursor.flags = site_of(cursor).flags;
    cursor.misalignment = site_of(cursor).alignment - 1;
    cursor.label = launch.label_of_site[&cursor - cursors_.data()]
                   << Entry::kLabelAt;
    if ((cursor.flags & Site::kAfterBarrier) != 0) {
      after_barriers_.push_back(&cursor);
    }
  }
}

void Watcher::begin_block(uint3 index) {
  order.begin_block(index);
  shared_in_block_ = 0;
  for (Cursor* cursor : after_barriers_) {
    cursor->is_reached = false;
  }
}

template <bool kWrites>
void Watcher::watch_cell(
    Cursor& cursor, std::uintptr_t address, std::size_t bytes, Entry now,
    const void* value) {
  const std::size_t at = (address / 4) - (cursor.begin / 4);
  now = now.for_bytes(address, bytes);
  const auto live = [&](Shadow::Layer layer) {
    if (!cursor.shadow->is_used[layer].load(std::memory_order_relaxed)) {
      return Entry{};
    }
    const Entry entry = cursor.cells[layer][at].get();
    return order.plainly_precedes(entry, now.rank(), cursor.is_shared) ? Entry{}
                                                                       : entry;
  };
  const Entry write = live(Shadow::kWrites);
  if constexpr (kWrites) {
    const std::array earlier{
        write, live(Shadow::kReads), live(Shadow::kOtherReads)};
    if ((earlier[0].bits | earlier[1].bits | earlier[2].bits) != 0) {
      // Threads that all store one value do no harm, and many kernels have
      // them.
      const bool repeats = value != nullptr &&
                           std::memcmp(value, memory_at(address), bytes) == 0;
      for (const Entry entry : earlier) {
        if (entry.bits != 0 && !repeats && conflicts(cursor, entry, now)) {
          tell_race(cursor, entry, now);
        }
      }
      now.bits |= repeats && write.shares_bytes_with(now) ? Entry::kRepeats : 0;
    }
    cursor.cells[Shadow::kWrites][at].set(now);
  } else {
    if (write.bits != 0 && (write.bits & Entry::kRepeats) == 0 &&
        conflicts(cursor, write, now)) {
      tell_race(cursor, write, now);
    }
    Cell& first = cursor.cells[Shadow::kReads][at];
    if (order.plainly_precedes(first.get(), now.rank(), cursor.is_shared)) {
      first.set(now);
      return;
    }
    cursor.cells[Shadow::kOtherReads][at].set(now);
    if (auto& is_used = cursor.shadow->is_used[Shadow::kOtherReads];
        !is_used.load(std::memory_order_relaxed)) {
      is_used = true;
    }
  }
}

template <bool kWrites>
bool Watcher::watch_bytes(
    unsigned site, std::uintptr_t address, std::size_t bytes,
    std::uintptr_t origin, Progress thread, const void* value) {
  Cursor& cursor = cursors_[site];
  const std::size_t offset = address - cursor.begin;
  const bool has_moved =
      offset >= cursor.size || bytes > cursor.size - offset ||
      origin != cursor.origin || (address & cursor.misalignment) != 0;
  if (has_moved && !aim(cursor, address, bytes, origin, thread.rank())) {
    return false;
  }
  if (cursor.target != nullptr) {
    cursor.lowest = std::min(cursor.lowest, address);
    cursor.highest = std::max(cursor.highest, address + bytes);
  }
  bool saw_unset = false;
  for (std::uintptr_t word = address / 4 * 4;
       cursor.looks_for_unset && word < address + bytes; word += 4) {
    saw_unset |= note_unset(cursor, word, thread.rank());
  }
  if ((cursor.flags & (Site::kRelaxed | Site::kAfterBarrier)) != 0) {
    look_closer(cursor, thread);
  }
  if (cursor.shadow == nullptr) {
    return saw_unset;
  }
  const Entry now = entry_of(cursor, thread);
  for (std::size_t done = 0, part = 0; done < bytes; done += part) {
    part = std::min(4 - ((address + done) % 4), bytes - done);
    if (watch_cell_quickly<kWrites>(cursor, address + done, part, now)) {
      continue;
    }
    watch_cell<kWrites>(
        cursor, address + done, part, now,
        value != nullptr ? static_cast<const char*>(value) + done : nullptr);
  }
  return saw_unset;
}

bool Watcher::watch(
    unsigned site, std::uintptr_t address, std::size_t bytes,
    std::uintptr_t origin, Progress thread, const void* value) {
  const std::uint32_t flags = cursors_[site].flags;
  if (bytes == 0) {
    return false;
  }
  if ((flags & Site::kReleases) != 0) {
    order.release();
  }
  return (flags & Site::kWrites) != 0
             ? watch_bytes<true>(site, address, bytes, origin, thread, value)
             : watch_bytes<false>(
                   site, address, bytes, origin, thread, nullptr);
}

// Its callers then need no frame.
[[gnu::noinline]] bool Watcher::watch_closely(
    unsigned site, std::uintptr_t address, std::size_t bytes,
    std::uintptr_t origin, Progress thread, std::uint64_t value) {
  const bool has_bits = (cursors_[site].flags & Site::kHasBits) != 0;
  return watch(
      site, address, bytes, origin, thread,
      has_bits ? &value : memory_at(value));
}

void Watcher::flush(Cursor& cursor) {
  if (cursor.lowest < cursor.highest && cursor.target != nullptr) {
    launch_.widen(
        *cursor.target, (cursor.flags & Site::kWrites) != 0, cursor.lowest,
        cursor.highest);
  }
  cursor.lowest = UINTPTR_MAX;
  cursor.highest = 0;
}

void Watcher::flush() {
  for (Cursor& cursor : cursors_) {
    flush(cursor);
  }
}

void Watcher::note_shared(
    std::size_t number, std::uintptr_t begin, std::size_t bytes,
    bool starts_unset) {
  if (number != shared_in_block_) {
    return;
  }
  if (shared_in_block_++ == shared_.size()) {
    const std::size_t size = bytes != 0 ? bytes : launch_.shared_bytes;
    shared_.push_back(
        {begin, size, bytes == 0,
         sanitizes() ? std::make_unique<Shadow>(size + 4) : nullptr});
  }
  shared_[number].written_until = begin;
  if (starts_unset && sanitizes()) {
    fill_unset(
        const_cast<void*>(memory_at(begin)),
        (shared_[number].bytes + 3) / 4 * 4);
  }
}

// Once the pattern has been read, a copy may bring it back anywhere.
void Watcher::skip_written(SharedVariable& variable) const {
  constexpr std::size_t kStep = 64;
  const std::uintptr_t end = variable.begin + variable.bytes;
  std::uintptr_t& at = variable.written_until;
  while (at < end && !has_read_unset() &&
         !has_unset_word(at, std::min(at + kStep, end))) {
    at = std::min(at + kStep, end);
  }
}

Watcher::SharedVariable* Watcher::shared_near(std::uintptr_t address) {
  const auto found = std::ranges::find_if(shared_, [&](const auto& it) {
    return it.is_dynamic ? address - it.begin < kernels::kMaxSharedBytes
                         : address - (it.begin - kNearSharedMiss) <
                               it.bytes + (2 * kNearSharedMiss);
  });
  return found != shared_.end() ? &*found : nullptr;
}

// False if the access is not to be looked at any further.
bool Watcher::aim(
    Cursor& cursor, std::uintptr_t address, std::size_t bytes,
    std::uintptr_t origin, unsigned rank) {
  if ((address & cursor.misalignment) != 0) {
    tell(
        cursor, rank, "misaligned",
        "an address is not a multiple of " +
            std::to_string(cursor.misalignment + 1),
        "align the pointer and the rows, or use narrower accesses there");
    stop_(kMisalignedAddress, "it used a misaligned address", rank);
  }
  flush(cursor);
  cursor.origin = origin;
  cursor.size = cursor.quick_size = 0;
  cursor.target = nullptr;
  cursor.shadow = nullptr;
  cursor.is_shared = cursor.looks_for_unset = false;
  const bool is_from_argument = (cursor.flags & Site::kFromArgument) != 0;
  const char* memory = "its tensor or allocation";
  if (SharedVariable* shared = shared_near(
          (cursor.flags & Site::kFromShared) != 0 ? origin : address)) {
    memory = shared->is_dynamic ? "the launch's dynamic shared memory"
                                : "its shared array";
    cursor.begin = shared->begin;
    cursor.size = shared->bytes;
    cursor.is_shared = true;
    cursor.variable = shared;
    cursor.shadow = shared->shadow.get();
    cursor.looks_for_unset = cursor.shadow != nullptr;
  } else {
    // A far miss may land in other memory.
    cursor.target = is_from_argument ? launch_.target_at(origin) : nullptr;
    if (cursor.target == nullptr) {
      const bool is_global =
          is_from_argument || (cursor.flags & Site::kIsGlobal) != 0;
      cursor.target = launch_.target_at(address, is_global ? kNearMiss : 0);
      if (cursor.target == nullptr && is_global && !has_unknown_memory) {
        tell(
            cursor, rank, "out-of-bounds",
            "an address is in none of the GPU's memory",
            "pass memory that is on the GPU and still allocated, and check the "
            "index");
        stop_(
            kIllegalAddress,
            "it used an address that is not in the GPU's memory, such as the "
            "host's",
            rank);
      }
    }
    if (cursor.target == nullptr) {
      // A thread's own variable, or a constant.
      cursor.begin = address;
      cursor.size = bytes;
      return false;
    }
    LaunchWatch::Target& target = *cursor.target;
    if (target.is_freed) {
      tell(
          cursor, rank, "use-after-free", "memory is used that has been freed",
          "keep the tensor, and not only its data_ptr, until the kernel has "
          "been launched");
    }
    cursor.begin = target.begin;
    cursor.size = target.end - target.begin;
    cursor.shadow =
        target.shadow && !target.is_freed ? &*target.shadow : nullptr;
    cursor.looks_for_unset = cursor.shadow != nullptr && target.may_be_unset;
    // What nothing writes has no races.
    if (!launch_.may_write(target) && (cursor.flags & ~kPlainRead) == 0) {
      cursor.shadow = nullptr;
    }
  }
  cursor.looks_for_unset &= (cursor.flags & Site::kWrites) == 0;
  if (cursor.label >> Entry::kLabelAt >= Entry::kLabels) {
    cursor.shadow = nullptr;
    cursor.looks_for_unset = false;
  }
  if (cursor.shadow != nullptr) {
    for (const auto layer :
         {Shadow::kWrites, Shadow::kReads, Shadow::kOtherReads}) {
      cursor.cells[layer] = cursor.shadow->layer(layer);
    }
    if ((cursor.flags & Site::kIsQuiet) != 0) {
      cursor.shadow = nullptr;
    } else {
      const bool writes = (cursor.flags & Site::kWrites) != 0;
      cursor.shadow->is_used[writes ? Shadow::kWrites : Shadow::kReads] = true;
    }
  }
  const bool fits_cells =
      (bytes < 4 ? bytes <= cursor.misalignment + 1
                 : bytes % 4 == 0 && cursor.misalignment >= 3) &&
      (cursor.flags & Site::kRelaxed) == 0;
  if (bytes <= cursor.size &&
      (fits_cells || (cursor.shadow == nullptr && !cursor.looks_for_unset))) {
    cursor.quick_size = cursor.size - bytes + 1;
  }
  const std::size_t offset = address - cursor.begin;
  if (offset < cursor.size && bytes <= cursor.size - offset) {
    return true;
  }
  tell_outside(
      cursor, address, bytes, cursor.begin, cursor.begin + cursor.size, memory,
      rank);
  return false;
}

void Watcher::look_closer(Cursor& cursor, Progress thread) {
  if ((cursor.flags & Site::kRelaxed) != 0) {
    order.acquire();
  }
  if ((cursor.flags & Site::kAfterBarrier) == 0) {
    return;
  }
  if (!cursor.is_reached) {
    cursor.is_reached = true;
    cursor.barriers = thread.barriers();
    cursor.first_rank = thread.rank();
  } else if (
      const Site& site = site_of(cursor);
      cursor.barriers != thread.barriers()) {
    cursor.flags &= ~Site::kAfterBarrier;
    launch_.add(
        {"divergent-barrier",
         "threads of one block have passed different barriers",
         {side(cursor, cursor.first_rank), side(cursor, thread.rank())},
         "move the __syncthreads() before this line out of any condition or "
         "loop that differs between threads",
         ""},
        site, site);
  }
}

bool Watcher::conflicts(const Cursor& cursor, Entry earlier, Entry now) {
  return earlier.shares_bytes_with(now) &&
         (launch_.site_of_label[earlier.label()]->flags & cursor.flags &
          Site::kRelaxed) == 0 &&
         !order.precedes(earlier, now.rank(), cursor.is_shared);
}

std::string Watcher::side(const Cursor& cursor, unsigned rank) const {
  return launch_.describe({&site_of(cursor), order.index(), rank});
}

void Watcher::tell(
    const Cursor& cursor, unsigned rank, std::string_view kind,
    const std::string& summary, std::string_view fix) {
  if (const Site& site = site_of(cursor); launch_.is_new(kind, site, site)) {
    launch_.add({kind, summary, {side(cursor, rank)}, fix, ""}, site, site);
  }
}

void Watcher::tell_outside(
    const Cursor& cursor, std::uintptr_t address, std::size_t bytes,
    std::uintptr_t begin, std::uintptr_t end, const char* memory,
    unsigned rank) {
  const bool is_before = address < begin;
  tell(
      cursor, rank, "out-of-bounds",
      "an access " +
          (is_before ? "starts " + in_bytes(begin - address) + " before "
                     : "ends " + in_bytes(address + bytes - end) + " after ") +
          memory + ", which has " + in_bytes(end - begin),
      "guard the access with a condition or a mask, or make the memory larger");
  if ((cursor.flags & Site::kWrites) != 0 && sanitizes() &&
      (is_before || address + bytes - end > kHarmlessOverrun)) {
    stop_(kIllegalAddress, "it wrote outside its memory", rank);
  }
}

void Watcher::tell_race(const Cursor& cursor, Entry earlier, Entry now) {
  const Site& other = *launch_.site_of_label[earlier.label()];
  const std::string_view kind =
      cursor.is_shared ? "shared-race" : "global-race";
  if (!launch_.is_new(kind, other, site_of(cursor))) {
    return;
  }
  const uint3 block = launch_.blocks.block_at(earlier.time()).index;
  const uint3 own = order.index();
  const bool is_same_block =
      block.x == own.x && block.y == own.y && block.z == own.z;
  launch_.add(
      {kind,
       std::string("two accesses to the same ") +
           (cursor.is_shared ? "shared" : "global") + " memory have no order",
       {launch_.describe({&other, block, earlier.rank()}),
        side(cursor, now.rank())},
       is_same_block ? "put __syncthreads() between them, or __syncwarp() "
                       "within a warp; or make both atomic"
                     : "make both atomic, give each block memory of its own, "
                       "or use two launches",
       ""},
      other, site_of(cursor));
}

// False if the word has been written. A true value may look like the pattern.
bool Watcher::note_unset(Cursor& cursor, std::uintptr_t word, unsigned rank) {
  if (!has_unset_word(word, word + 4)) {
    return false;
  }
  const bool is_written_by_block =
      cursor.is_shared &&
      !order.is_of_earlier_block(
          cursor.cells[Shadow::kWrites][(word / 4) - (cursor.begin / 4)].get());
  if (is_written_by_block && !has_read_unset()) {
    return false;
  }
  launch_.has_read_unset = true;
  for (SharedVariable& variable : shared_) {
    variable.written_until = variable.begin;
  }
  if ((cursor.flags & Site::kOnlyMoves) != 0) {
    return false;
  }
  cursor.unset_read = {&site_of(cursor), order.index(), rank};
  cursor.unset_made_at = !cursor.is_shared     ? cursor.target->made_at
                         : is_written_by_block ? ""
                                               : nullptr;
  return true;
}

void Watcher::tell_all_unset() {
  for (unsigned site = 0; site < cursors_.size(); ++site) {
    tell_unset(site);
  }
}

void Watcher::tell_unset(unsigned site) {
  Cursor& cursor = cursors_[site];
  const Site* read = std::exchange(cursor.unset_read.site, nullptr);
  cursor.looks_for_unset = false;
  if (read == nullptr || !launch_.is_new("unwritten", *read, *read)) {
    return;
  }
  const bool is_shared = cursor.unset_made_at == nullptr;
  Finding finding = unset_finding(
      launch_.describe({read, cursor.unset_read.block, cursor.unset_read.rank}),
      is_shared ? "" : cursor.unset_made_at, "");
  if (is_shared) {
    finding.summary = "shared " + finding.summary;
    finding.fix =
        "write it first, since a block starts with what another has left";
  }
  launch_.add(std::move(finding), *read, *read);
}

}  // namespace uncuda::checks
