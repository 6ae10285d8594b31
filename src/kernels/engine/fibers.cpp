// A block whose threads wait for each other. Each runs until it has to wait,
// a warp at a time, in the order of its lanes.
#include <sys/mman.h>
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/grid.h>

#include <array>
#include <bit>
#include <new>
#include <utility>

#include "kernels/engine/context.h"
#include "kernels/engine/faults.h"
#include "kernels/engine/per_thread.h"
#include "kernels/engine/warp.h"

namespace uncuda::kernels {
namespace {

// CUDA's limit on local memory, and room for printf. The odd part keeps the
// stacks' tops in different sets of the cache.
constexpr std::size_t kStackBytes = (576 * 1024) + 320;
constexpr std::size_t kAllStackBytes = kStackBytes * kMaxBlockThreads;

class Fibers {
 public:
  Fibers()
      : stacks_(
            static_cast<char*>(mmap(
                nullptr, kAllStackBytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    if (stacks_ == MAP_FAILED) {
      throw std::bad_alloc();
    }
#ifdef MADV_NOHUGEPAGE
    madvise(stacks_, kAllStackBytes, MADV_NOHUGEPAGE);
#endif
  }
  Fibers(const Fibers&) = delete;
  Fibers& operator=(const Fibers&) = delete;
  ~Fibers() {
    munmap(stacks_, kAllStackBytes);
  }

  static Fibers& current() {
    if (running_ == nullptr) {
      fault(
          "it reached a barrier or warp function by a way that uncuda could "
          "not follow; install clang, which can");
    }
    if (!running_->has_waited_) {
      running_->start_the_rest();
    }
    return *running_;
  }

  static void abandon() {
    running_ = nullptr;
  }

  const bool& begin(void (*thread)(const void*), const void* closure) {
    thread_ = thread;
    closure_ = closure;
    has_waited_ = false;
    running_ = this;
    return has_waited_;
  }

  static void end() {
    Fibers& self = *running_;
    if (self.has_waited_) {
      self.retire();
      self.host_.switch_to(self.next());
    }
    running_ = nullptr;
  }

  BlockVote sync_block(bool vote) {
    ++arriving_.present;
    arriving_.in_favour += vote ? 1 : 0;
    wait();
    return passed_;
  }

  WarpExchange exchange(unsigned mask, std::uint64_t value) {
    Warp& warp = warps_[rank_ / warpSize];
    const unsigned lane = rank_ % warpSize;
    warp.keys[lane] = mask;
    offered_[rank_] = value;
    warp.exchanging |= 1U << lane;
    wait();
    return {warp.keys[lane], &delivered_[rank_ - lane]};
  }

  unsigned converge(int site) {
    Warp& warp = warps_[rank_ / warpSize];
    const unsigned lane = rank_ % warpSize;
    warp.keys[lane] = site;
    warp.converging |= 1U << lane;
    wait();
    return warp.keys[lane];
  }

  unsigned lane() const {
    return rank_ % warpSize;
  }

  void spin() {
    warps_[rank_ / warpSize].spinning |= 1U << (rank_ % warpSize);
    wait();
  }

 private:
  // The running thread stays on the host's stack, and later ones get their own.
  __attribute__((noinline)) void start_the_rest() {
    rank_ =
        (((threadIdx.z * blockDim.y) + threadIdx.y) * blockDim.x) + threadIdx.x;
    unsigned count = 0;
    for (unsigned z = 0; z < blockDim.z; ++z) {
      for (unsigned y = 0; y < blockDim.y; ++y) {
        for (unsigned x = 0; x < blockDim.x; ++x, ++count) {
          indices_[count] = {x, y, z};
          contexts_[count].reset(
              stacks_ + (count * kStackBytes), kStackBytes, enter);
        }
      }
    }
    warp_count_ = (count + warpSize - 1) / warpSize;
    const auto lanes_below = [](unsigned rank, unsigned first) {
      const unsigned lanes = std::min(rank - std::min(rank, first), 32U);
      return static_cast<unsigned>((std::uint64_t{1} << lanes) - 1);
    };
    for (unsigned at = 0; at < warp_count_; ++at) {
      Warp& warp = warps_[at];
      const unsigned first = at * warpSize;
      warp.alive = lanes_below(count, first) & ~lanes_below(rank_, first);
      warp.ready = warp.alive & ~lanes_below(rank_ + 1, first);
      warp.exchanging = warp.converging = warp.spinning = 0;
    }
    is_first_round_ = false;
    arriving_ = {};
    has_waited_ = true;
  }

  static void enter() {
    Fibers& self = *running_;
    leave_if_it_throws(self.thread_, self.closure_);
    self.retire();
    self.wait();
  }

  void retire() {
    warps_[rank_ / warpSize].alive &= ~(1U << (rank_ % warpSize));
  }

  void wait() {
    Context& own = contexts_[rank_];
    own.switch_to(next());
  }

  // Chooses the thread to run, or else the host.
  Context& next() {
    unsigned at = rank_ / warpSize;
    while (warps_[at].ready == 0 && (is_first_round_ || !resolve(at))) {
      if (++at == warp_count_) {
        is_first_round_ = !is_first_round_;
        if (is_first_round_ && !start_round()) {
          return host_;
        }
        at = 0;
      }
    }
    unsigned& ready = warps_[at].ready;
    rank_ = (at * warpSize) + std::countr_zero(ready);
    ready &= ready - 1;
    threadIdx = indices_[rank_];
    return contexts_[rank_];
  }

  // An offer is copied now, since its lane may make the next one before the
  // others have read this.
  bool resolve(unsigned warp) {
    warps_[warp].resolve();
    for (unsigned rest = warps_[warp].ready; rest != 0; rest &= rest - 1) {
      const unsigned rank = (warp * warpSize) + std::countr_zero(rest);
      delivered_[rank] = offered_[rank];
    }
    return warps_[warp].ready != 0;
  }

  // For when no thread is ready. False if all have returned.
  bool start_round() {
    if (!pass_barrier({warps_.data(), warp_count_})) {
      return true;
    }
    passed_ = std::exchange(arriving_, {});
    return passed_.present != 0;
  }

  static inline thread_local Fibers* running_ = nullptr;

  char* const stacks_;
  void (*thread_)(const void*) = nullptr;
  const void* closure_ = nullptr;
  unsigned rank_ = 0;
  unsigned warp_count_ = 0;
  BlockVote arriving_{};
  BlockVote passed_{};
  bool has_waited_ = false;
  // After a barrier every warp takes one step before any takes a second, as on
  // a GPU. Real kernels count on it to read a result before it is overwritten.
  bool is_first_round_ = false;
  Context host_;
  std::array<Warp, kMaxBlockThreads / warpSize> warps_{};
  std::array<std::uint64_t, kMaxBlockThreads> offered_{};
  std::array<std::uint64_t, kMaxBlockThreads> delivered_{};
  std::array<uint3, kMaxBlockThreads> indices_{};
  std::array<Context, kMaxBlockThreads> contexts_;
};

}  // namespace

const bool& begin_fibers(void (*thread)(const void*), const void* closure) {
  return per_thread<Fibers>().begin(thread, closure);
}

void end_fibers() {
  Fibers::end();
}

void run_fibers(void (*thread)(const void*), const void* closure) {
  for_each_thread([=](uint3 /*index*/) { thread(closure); });
}

void abandon_fibers() {
  Fibers::abandon();
}

BlockVote sync_block(bool vote) {
  return Fibers::current().sync_block(vote);
}

WarpExchange exchange_in_warp(unsigned mask, std::uint64_t value) {
  return Fibers::current().exchange(mask, value);
}

unsigned converge(int site) {
  return Fibers::current().converge(site);
}

}  // namespace uncuda::kernels

__attribute__((flatten)) unsigned uncuda_wait(
    uncuda::kernels::Wait kind, unsigned mask, unsigned value, unsigned operand,
    unsigned width) {
  using namespace uncuda::kernels;
  Fibers& fibers = Fibers::current();
  if (is_exchange(kind)) {
    const auto [present, values] = fibers.exchange(mask, value);
    return exchanged(kind, fibers.lane(), present, values, operand, width);
  }
  if (kind == Wait::kSpin) {
    fibers.spin();
    return 0;
  }
  return kind <= Wait::kCount ? fibers.sync_block(value != 0).in_favour
                              : fibers.converge(static_cast<int>(mask));
}
