// The kernel's own code splits and joins gangs, and takes them through plain
// barriers. Here they start, and here every other wait is settled.
#include "kernels/engine/gangs.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "kernels/engine/per_thread.h"
#include "kernels/engine/warp.h"

namespace uncuda::kernels {
namespace {

// Grows, and does not keep its contents. Untouched pages cost nothing.
class Scratch {
 public:
  std::byte* reserve(std::size_t bytes) {
    if (bytes > size_) {
      size_ = 0;
      pages_ = std::make_unique_for_overwrite<Page[]>(  // NOLINT(*-c-arrays)
          (bytes / sizeof(Page)) + 1);
      size_ = bytes;
    }
    return reinterpret_cast<std::byte*>(pages_.get());
  }

 private:
  struct alignas(4096) Page {
    std::array<std::byte, 4096> bytes;
  };

  std::unique_ptr<Page[]> pages_;  // NOLINT(*-c-arrays)
  std::size_t size_ = 0;
};

// Longer rows are better for the prefetcher, but slots have a fixed length.
unsigned widest_gang(const CompiledKernel& kernel) {
  return kMaxBlockThreads * (kernel.sizes.slot_bytes == 0 ? 8 : 1);
}

std::uint32_t* slot_at(std::byte* slots, std::uint32_t offset) {
  return reinterpret_cast<std::uint32_t*>(slots + offset);
}

unsigned read(WaitSite::Operand operand, std::byte* slots, unsigned rank) {
  return operand.slot == kNoSlot ? operand.constant
                                 : slot_at(slots, operand.slot)[rank];
}

using Lanes = std::array<unsigned, warpSize>;

Lanes read_warp(WaitSite::Operand operand, std::byte* slots, unsigned first) {
  Lanes lanes;
  if (operand.slot == kNoSlot) {
    lanes.fill(operand.constant);
  } else {
    std::copy_n(slot_at(slots, operand.slot) + first, warpSize, lanes.data());
  }
  return lanes;
}

template <Wait kKind>
void exchange_whole(const WaitSite& site, std::byte* slots, unsigned first) {
  const Lanes masks = read_warp(site.mask, slots, first);
  const Lanes values = read_warp(site.value, slots, first);
  const Lanes operands = read_warp(site.operand, slots, first);
  const Lanes widths = read_warp(site.width, slots, first);
  std::uint32_t* results = slot_at(slots, site.result_slot) + first;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    results[lane] = exchanged(
        kKind, lane, masks[lane], values.data(), operands[lane], widths[lane]);
  }
}

Frame& frame_at(std::byte* place) {
  return *reinterpret_cast<Frame*>(place);
}

// Adds the frame at `last` to its list, or joins it to the one before.
void keep_last(
    const std::byte* first, std::byte*& last, std::size_t frame_bytes,
    std::size_t words) {
  const Frame& frame = frame_at(last);
  if (last != first) {
    Frame& before = frame_at(last - frame_bytes);
    if (before.end == frame.begin && before.resume == frame.resume &&
        std::memcmp(&before + 1, &frame + 1, words * sizeof(std::uint64_t)) ==
            0) {
      before.end = frame.end;
      return;
    }
  }
  last += frame_bytes;
}

class Gangs {
 public:
  void prepare(
      const CompiledKernel& kernel, const std::byte* arguments,
      const Block& block, bool is_traced) {
    kernel_ = &kernel;
    is_traced_ = is_traced;
    frame_bytes_ = kernel.sizes.frame_bytes;
    const std::size_t half = frame_bytes_ * widest_gang(kernel);
    std::byte* frames = frames_.reserve(6 * half);
    schedule_.arguments = arguments;
    schedule_.first_parked = frames + half;
    schedule_.spare = frames + (3 * half);
    still_parked_ = frames + (5 * half);
    schedule_.block_index = block.index;
    schedule_.block_size = block.size;
    schedule_.grid_size = block.grid;
    schedule_.threads = block.size.x * block.size.y * block.size.z;
    // With a margin on each side, for a thread that overruns its array a bit.
    constexpr std::size_t kMargin = 4096;
    schedule_.locals =
        locals_.reserve(
            (std::size_t{kernel.sizes.local_bytes} * schedule_.threads) +
            (2 * kMargin)) +
        kMargin;
    slots_ = slot_memory_.reserve(kernel.sizes.slot_bytes);
  }

  // A gang for each row.
  void run_block(unsigned x) {
    const dim3 size = schedule_.block_size;
    clear(x);
    unsigned rank = 0;
    for (unsigned z = 0; z < size.z; ++z) {
      for (unsigned y = 0; y < size.y; ++y, rank += size.x) {
        add_entry(rank, size.x, y, z);
      }
    }
    do {
      is_traced_ ? run_one_by_one() : run_ready();
    } while (release());
  }

  // The same row of several blocks at a time, as one gang.
  void run_wide(unsigned x, unsigned count) {
    const dim3 size = schedule_.block_size;
    for (unsigned z = 0; z < size.z; ++z) {
      for (unsigned y = 0; y < size.y; ++y) {
        clear(x);
        add_entry(0, size.x * count, y, z);
        run_ready();
      }
    }
  }

 private:
  void clear(unsigned x) {
    schedule_.block_index.x = x;
    schedule_.next = schedule_.last = schedule_.spare;
    schedule_.last_parked = schedule_.first_parked;
    schedule_.needs_engine = 0;
  }

  void add_entry(unsigned rank, unsigned width, unsigned y, unsigned z) {
    auto* frame = new (schedule_.last) Frame{0, rank, rank + width, 0};
    new (frame + 1) std::array<std::uint64_t, kEntryWords>{0U - rank, y, z};
    schedule_.last += frame_bytes_;
  }

  void run_ready() {
    reinterpret_cast<void (*)(Schedule*, std::byte*)>(kernel_->code)(
        &schedule_, slots_);
  }

  // The kernel is shown one frame, and no parked one that it could join.
  void run_one_by_one() {
    traced_.assign(schedule_.next, schedule_.last);
    std::byte* const first_parked = schedule_.first_parked;
    for (std::size_t at = 0; at < traced_.size(); at += frame_bytes_) {
      const Frame& whole = frame_at(&traced_[at]);
      for (unsigned rank = whole.begin; rank < whole.end; ++rank) {
        schedule_.next = schedule_.last = schedule_.spare;
        append(schedule_.next, schedule_.last, whole, rank, rank + 1);
        schedule_.first_parked = schedule_.last_parked;
        schedule_.needs_engine = 1;
        threadIdx = index_of_rank(rank, schedule_.block_size);
        run_ready();
      }
    }
    schedule_.first_parked = first_parked;
  }

  const WaitSite& site_of(const Frame& frame) const {
    return kernel_->sites[frame.resume - 1];
  }

  // Adds some of a frame's threads to a list, joined to its last if they fit.
  void append(
      const std::byte* first, std::byte*& last, const Frame& frame,
      unsigned begin, unsigned end) const {
    std::memcpy(last, &frame, frame_bytes_);
    frame_at(last).begin = begin;
    frame_at(last).end = end;
    keep_last(
        first, last, frame_bytes_, first == last ? 0 : site_of(frame).words);
  }

  // Makes ready the parked threads that can go on. False if there are none.
  bool release() {
    if (schedule_.first_parked == schedule_.last_parked) {
      return false;
    }
    parked_.clear();
    for (std::byte* at = schedule_.first_parked; at != schedule_.last_parked;
         at += frame_bytes_) {
      parked_.push_back(&frame_at(at));
    }
    std::ranges::sort(parked_, {}, &Frame::begin);
    warp_count_ = (schedule_.threads + warpSize - 1) / warpSize;
    for (unsigned at = 0; at < warp_count_; ++at) {
      Warp& warp = warps_[at];
      warp.alive = warp.ready = warp.exchanging = warp.converging =
          warp.spinning = 0;
    }
    if (!settle_warps() && pass_barrier({warps_.data(), warp_count_})) {
      count_votes();
    }
    sort_out();
    return true;
  }

  // Calls `visit(warp, lanes)` for each warp that a frame reaches into.
  template <typename Visit>
  void for_each_warp(const Frame& frame, const Visit& visit) {
    for (unsigned rank = frame.begin, end = 0; rank < frame.end; rank = end) {
      end = std::min((rank | (warpSize - 1)) + 1, frame.end);
      visit(
          warps_[rank / warpSize], ~0U >> (warpSize - (end - rank))
                                              << (rank % warpSize));
    }
  }

  unsigned& key_of(unsigned rank) {
    return warps_[rank / warpSize].keys[rank % warpSize];
  }

  bool is_ready(unsigned rank) const {
    return (warps_[rank / warpSize].ready >> (rank % warpSize) & 1) != 0;
  }

  // False if no thread can go on short of a barrier.
  bool settle_warps() {
    meeting_.clear();
    for (const Frame* frame : parked_) {
      const WaitSite& site = site_of(*frame);
      unsigned Warp::* state = &Warp::alive;
      if (site.kind == Wait::kYield) {
        state = &Warp::ready;
      } else if (site.kind == Wait::kSpin) {
        state = &Warp::spinning;
      } else if (
          is_exchange(site.kind) &&
          (frame->begin | frame->end) % warpSize == 0) {
        uncuda_exchange(&site, slots_, frame->begin, frame->end);
        state = &Warp::ready;
      } else if (site.kind > Wait::kCount) {
        for (unsigned rank = frame->begin; rank < frame->end; ++rank) {
          key_of(rank) = read(site.mask, slots_, rank);
          offered_[rank] = read(site.value, slots_, rank);
        }
        meeting_.push_back(frame);
        state = is_exchange(site.kind) ? &Warp::exchanging : &Warp::converging;
      }
      for_each_warp(*frame, [state](Warp& warp, unsigned lanes) {
        warp.alive |= lanes;
        warp.*state |= lanes;
      });
    }
    bool has_released = false;
    for (unsigned at = 0; at < warp_count_; ++at) {
      has_released |= warps_[at].ready != 0 || warps_[at].resolve();
    }
    for (const Frame* frame : meeting_) {
      deliver(*frame);
    }
    return has_released;
  }

  void deliver(const Frame& frame) {
    const WaitSite& site = site_of(frame);
    for (unsigned rank = frame.begin;
         site.result_slot != kNoSlot && rank < frame.end; ++rank) {
      const unsigned lane = rank % warpSize;
      if (is_ready(rank)) {
        slot_at(slots_, site.result_slot)[rank] = exchanged(
            site.kind, lane, key_of(rank), &offered_[rank - lane],
            read(site.operand, slots_, rank), read(site.width, slots_, rank));
      }
    }
  }

  void count_votes() {
    unsigned count = 0;
    for (const Frame* frame : parked_) {
      const WaitSite& site = site_of(*frame);
      for (unsigned rank = frame->begin;
           site.kind == Wait::kCount && rank < frame->end; ++rank) {
        count += read(site.value, slots_, rank) != 0 ? 1 : 0;
      }
    }
    for (const Frame* frame : parked_) {
      if (const auto slot = site_of(*frame).result_slot; slot != kNoSlot) {
        std::uint32_t* results = slot_at(slots_, slot);
        std::fill(results + frame->begin, results + frame->end, count);
      }
    }
  }

  // The end of the threads from `rank` that are all ready, or all not.
  unsigned end_of_run(unsigned rank, unsigned end) const {
    const unsigned flip = is_ready(rank) ? ~0U : 0;
    for (; rank < end; rank = (rank | (warpSize - 1)) + 1) {
      if (const unsigned others =
              (warps_[rank / warpSize].ready ^ flip) >> (rank % warpSize)) {
        return std::min(rank + std::countr_zero(others), end);
      }
    }
    return end;
  }

  // Moves each parked thread to the ready list, or to a new list of the parked.
  void sort_out() {
    Schedule& it = schedule_;
    it.next = it.last = it.spare;
    std::swap(it.first_parked, still_parked_);
    it.last_parked = it.first_parked;
    it.needs_engine = 0;
    for (const Frame* frame : parked_) {
      for (unsigned rank = frame->begin, end = 0; rank < frame->end;
           rank = end) {
        end = end_of_run(rank, frame->end);
        if (is_ready(rank)) {
          append(it.next, it.last, *frame, rank, end);
        } else {
          append(it.first_parked, it.last_parked, *frame, rank, end);
          it.needs_engine = 1;
        }
      }
    }
  }

  const CompiledKernel* kernel_ = nullptr;
  bool is_traced_ = false;
  std::size_t frame_bytes_ = 0;
  Schedule schedule_{};
  std::byte* slots_ = nullptr;
  // The middle of a third buffer of frames.
  std::byte* still_parked_ = nullptr;
  Scratch frames_, locals_, slot_memory_;
  std::vector<std::byte> traced_;
  std::vector<const Frame*> parked_;
  // Those at a warp function with only part of their warp.
  std::vector<const Frame*> meeting_;
  unsigned warp_count_ = 0;
  std::array<Warp, kMaxBlockThreads / warpSize> warps_{};
  std::array<unsigned, kMaxBlockThreads> offered_{};
};

}  // namespace

void run_gangs(
    const CompiledKernel& kernel, const std::byte* arguments, Block first,
    unsigned count, bool is_traced) {
  auto& gangs = per_thread<Gangs>();
  gangs.prepare(kernel, arguments, first, is_traced);
  const bool is_wide = kernel.sizes.form == Form::kWideGangs && !is_traced;
  const unsigned step = is_wide ? widest_gang(kernel) / first.size.x : 1;
  uint3& current = blockIdx = first.index;
  for (unsigned done = 0; done < count; done += step) {
    current.x = first.index.x + done;
    if (is_wide) {
      gangs.run_wide(current.x, std::min(step, count - done));
    } else {
      gangs.run_block(current.x);
    }
  }
}

}  // namespace uncuda::kernels

void uncuda_park(
    uncuda::kernels::Schedule* schedule, unsigned frame_bytes, unsigned words,
    unsigned needs_engine) {
  schedule->needs_engine |= needs_engine;
  uncuda::kernels::keep_last(
      schedule->first_parked, schedule->last_parked, frame_bytes, words);
}

void uncuda_exchange(
    const uncuda::kernels::WaitSite* site, std::byte* slots, std::size_t begin,
    std::size_t end) {
  using namespace uncuda::kernels;
  using enum Wait;
  constexpr std::array kByKind{
      exchange_whole<kBallot>,      exchange_whole<kMatch>,
      exchange_whole<kShuffle>,     exchange_whole<kShuffleUp>,
      exchange_whole<kShuffleDown>, exchange_whole<kShuffleXor>};
  for (; site->result_slot != kNoSlot && begin < end; begin += warpSize) {
    kByKind[static_cast<int>(site->kind) - static_cast<int>(kBallot)](
        *site, slots, begin);
  }
}
