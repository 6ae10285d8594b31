// What a DistWorker and its orchestrator share: pools, heaps and waiting.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "tasks/host/pool.h"
#include "tasks/host/scopes.h"
#include "tasks/spin.h"

namespace uncuda::tasks {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

inline constexpr std::size_t kWindow = 16384;
inline constexpr auto kCheckInterval = 50ms;
inline constexpr auto kHeapPatience = 10s;
// What `close` grants running tasks after an interruption or a death.
inline constexpr auto kGrace = 300ms;

static_assert(Heaps::kCount == kHeapCount);

inline std::uint64_t checked_size(const ContinuousTensor& tensor) {
  std::uint64_t size = get_element_size(tensor.dtype);
  if (tensor.ndims > kMaxDims) {
    throw std::invalid_argument("a tensor has at most 5 dimensions");
  }
  const auto shape = std::span(tensor.shapes).first(tensor.ndims);
  if (std::ranges::count(shape, 0U) != 0) {
    return 0;
  }
  for (const std::uint64_t extent : shape) {
    if (__builtin_mul_overflow(size, extent, &size)) {
      throw std::runtime_error("a tensor is larger than any heap or memory");
    }
  }
  return size;
}

struct DistGraph {
  // Memory that was checked at capture, and may have been unmapped since.
  struct Outside {
    const Pool* pool;
    ContinuousTensor tensor;
    std::size_t index;
  };

  // Also tells whose graph it is.
  std::shared_ptr<Heaps> heaps;
  Graph graph = {};
  std::map<std::tuple<const Pool*, std::uint64_t, std::uint64_t>, Outside>
      outside = {};
  std::vector<Owner> owners = {};
};

struct DistState {
  enum class Phase { kNew, kRunning, kClosed };

  // One call of the submitter's.
  class Turn {
   public:
    explicit Turn(DistState& state) : state_(state) {
      if (state.is_in_use.exchange(true)) {
        throw std::runtime_error(
            "the DistWorker is in use: it serves one thread at a time, and not "
            "its own tasks");
      }
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      state_.is_in_use = false;
    }

   private:
    DistState& state_;
  };

  DistState(std::uint64_t heap_size, WaitHooks given)
      : hooks(std::move(given)),
        heaps(std::make_shared<Heaps>(heap_size)),
        runtime({1, kWindow, [this] { check(); }}) {}

  Pool& pool(WorkerType type) {
    return type == WorkerType::SUB ? subs : next_level;
  }

  void require_new(const char* what) const {
    if (phase != Phase::kNew) {
      throw std::runtime_error(
          std::string(what) + (phase == Phase::kRunning
                                   ? ": init() has already been called"
                                   : ": the DistWorker is closed"));
    }
  }

  void require_running() {
    if (phase != Phase::kRunning) {
      throw std::runtime_error(
          phase == Phase::kNew
              ? "the DistWorker is not initialized: call init()"
              : "the DistWorker is closed");
    }
    check_children();
  }

  // Which mailbox a dead child served cannot always be told, nor what it left
  // half written, so a death is the end of the whole worker.
  void check_children() {
    if (const auto now = Clock::now(); death.empty() && now >= next_check) {
      next_check = now + kCheckInterval / 2;
      if (getpid() != process) {
        throw std::runtime_error("the DistWorker belongs to another process");
      }
      death = subs.children().obituary();
      death = death.empty() ? next_level.children().obituary() : death;
      if (!death.empty()) {
        cancel();
      }
    }
    if (!death.empty()) {
      throw std::runtime_error(death + "; the DistWorker can only be closed");
    }
  }

  void check() {
    // A Ctrl-C may have killed the children as well, and is the better reason.
    const bool before = std::exchange(was_interrupted, true);
    if (hooks.check_interruption) {
      hooks.check_interruption();
    }
    Pool::check_stopping();
    was_interrupted = before;
    check_children();
  }

  template <typename Wait>
  void block(const Wait& wait) {
    if (hooks.around) {
      hooks.around(std::cref(wait));
    } else {
      wait();
    }
  }

  // For a wait in the middle of a graph, which cannot be taken up again.
  template <typename Wait>
  void block_or_cancel(const Wait& wait) {
    try {
      block(wait);
    } catch (...) {
      cancel();
      throw;
    }
  }

  void cancel() {
    is_cancelled = true;
    runtime.cancel();
    subs.drop_queued();
    next_level.drop_queued();
  }

  bool poll() {
    const bool has_collected = subs.poll();
    return next_level.poll() || has_collected;
  }

  bool is_idle() {
    return runtime.oldest_unfinished() == runtime.next_id();
  }

  // Stays awake while the tasks before `end` keep ending. Taking the children's
  // results here saves waking a thread for each.
  void attend_until(TaskId end) {
    const auto limit = Clock::now() + kCheckInterval;
    const auto has_ended = [&] { return runtime.oldest_unfinished() >= end; };
    const auto makes_progress = [&] {
      subs.give_way();
      next_level.give_way();
      return poll() || has_ended();
    };
    while (!has_ended() && Clock::now() < limit &&
           spin_until(kSpinBeforeSleep, makes_progress)) {
    }
  }

  void wait_until_idle() {
    if (is_idle()) {
      return;
    }
    block([&] {
      attend_until(runtime.next_id());
      // The last one tends to end last.
      const TaskId last = runtime.next_id() - 1;
      for (TaskId id = last; id <= last; id = runtime.oldest_unfinished()) {
        runtime.wait(id);
      }
    });
  }

  // Throws what the earliest failed task threw.
  void wait_and_report() {
    wait_until_idle();
    is_cancelled = was_interrupted = false;
    owners.clear();
    runtime.drain();
  }

  // The remains of a cancelled run must not affect the next.
  void settle() {
    if (!is_cancelled) {
      return;
    }
    wait_until_idle();
    try {
      wait_and_report();
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  void rewind() {
    next_slot = 0;
    while (scopes.release_some_loose()) {
    }
  }

  Heaps::Lease allocate(std::uint64_t size) {
    const auto refuse = [&](const char* reason) {
      return std::runtime_error(
          "cannot allocate " + std::to_string(size) + " bytes in a heap of " +
          std::to_string(heaps->size_of_each()) + ": " + reason +
          "; increase heap_ring_size");
    };
    if (size > heaps->size_of_each()) {
      throw refuse("the request exceeds the heap");
    }
    const std::size_t heap = scopes.heap();
    for (auto deadline = Clock::time_point::max();;) {
      const bool was_idle = is_idle();
      const std::uint64_t releases = heaps->releases();
      if (Heaps::Lease lease = heaps->try_allocate(heap, size)) {
        return lease;
      }
      if (was_idle || !heaps->can_ever_fit(heap, size)) {
        if (heap == 0 && scopes.release_some_loose()) {
          continue;
        }
        throw refuse("it is exhausted by open scopes or captured graphs");
      }
      deadline = std::min(deadline, Clock::now() + kHeapPatience);
      if (Clock::now() > deadline) {
        throw refuse("it is exhausted, and no task has made room in 10 s");
      }
      block_or_cancel([&] {
        heaps->wait_for_release(releases, kCheckInterval);
        check();
      });
    }
  }

  void make_room() {
    const TaskId oldest = runtime.oldest_unfinished();
    while (!owners.empty() && owners.front().first < oldest) {
      owners.pop_front();
    }
    if (runtime.next_id() - oldest >= kWindow - 1) {
      block_or_cancel([&] {
        // A batch, so as not to wait again at once.
        attend_until(oldest + kWindow / 64);
        runtime.wait(oldest);
        check();
      });
    }
  }

  // Pins a heap buffer, and makes sure that the workers can see the tensor.
  void use(
      Pool& target, Job& job, const ContinuousTensor& tensor,
      std::size_t index) {
    if (!heaps->contains(tensor.data)) {
      target.check_visible(tensor, index);
      if (capturing != nullptr) {
        capturing->outside.insert(
            {{&target, tensor.data, tensor.nbytes()},
             {&target, tensor, index}});
      }
      return;
    }
    Heaps::Lease lease = heaps->find(tensor.data, tensor.nbytes());
    if (!lease) {
      throw std::runtime_error(
          "tensor " + std::to_string(index) +
          " is not within a live heap buffer: its scope has closed, or it is "
          "larger than what was allocated");
    }
    job.leases.push_back(std::move(lease));
    // The heaps are one mapping, which stays.
    if (bool& is_known = sees_heaps[&target == &subs ? 1 : 0]; !is_known) {
      target.check_visible(tensor, index);
      is_known = true;
    }
  }

  // Fills `job.members` without tags and owners, and `accesses`. Returns the
  // buffers of the automatic outputs.
  std::vector<Heaps::Lease> describe(
      Pool& target, Job& job, std::span<TaskArgs* const> members) {
    for (const TaskArgs* args : members) {
      TaskArgs& copy = job.members.emplace_back();
      for (std::size_t index = 0; index < args->tensor_count(); ++index) {
        const ContinuousTensor& tensor = args->tensor(index);
        copy.add_tensor(tensor);
        if (checked_size(tensor) != 0 && tensor.data != 0 &&
            !args->wants_storage(index)) {
          use(target, job, tensor, index);
        }
      }
      for (const std::uint64_t scalar : args->scalars()) {
        copy.add_scalar(scalar);
      }
    }
    target.check(job);
    std::vector<Heaps::Lease> fresh;
    accesses.clear();
    for (std::size_t member = 0; member < members.size(); ++member) {
      TaskArgs& copy = job.members[member];
      for (std::size_t index = 0; index < copy.tensor_count(); ++index) {
        ContinuousTensor& tensor = copy.tensor(index);
        const TensorArgType tag = members[member]->tag(index);
        const std::uint64_t size = tensor.nbytes();
        if (size != 0 && members[member]->wants_storage(index)) {
          tensor.data = fresh.emplace_back(allocate(size))->start;
          use(target, job, tensor, index);
        }
        if (tensor.data != 0 && tag != TensorArgType::NO_DEP) {
          accesses.push_back(
              {reinterpret_cast<const void*>(tensor.data), size,
               tag != TensorArgType::INPUT});
        }
      }
    }
    return fresh;
  }

  void keep(TaskId id, const Owner& owner) {
    if (owner && capturing != nullptr) {
      capturing->owners.push_back(owner);
    } else if (owner) {
      owners.emplace_back(id, owner);
    }
  }

  // Waits for the running tasks. Returns the interruption that ended the wait.
  std::exception_ptr wait_for_running() {
    const auto start = Clock::now();
    while (!is_idle() && ((death.empty() && !was_interrupted) ||
                          Clock::now() < start + kGrace)) {
      std::this_thread::sleep_for(1ms);
      try {
        if (death.empty() && !was_interrupted) {
          check();
        }
      } catch (...) {
        if (was_interrupted) {
          return std::current_exception();
        }
      }
    }
    return nullptr;
  }

  const WaitHooks hooks;
  const std::shared_ptr<Heaps> heaps;
  Runtime runtime;
  Pool next_level{WorkerType::NEXT_LEVEL, runtime};
  Pool subs{WorkerType::SUB, runtime};
  std::optional<ForkWatch> fork_watch{std::in_place};
  std::atomic<Phase> phase = Phase::kNew;
  std::atomic<bool> is_in_use = false;
  // The one that called `init`.
  int process = 0;

  Scopes scopes;
  std::int64_t next_slot = 0;
  DistGraph* capturing = nullptr;
  // Kept until their tasks have ended, and dropped by the submitter.
  std::deque<std::pair<TaskId, Owner>> owners;
  std::vector<Access> accesses;
  std::array<bool, 2> sees_heaps{};

  bool is_cancelled = false;
  bool was_interrupted = false;
  std::string death;
  Clock::time_point next_check;
};

}  // namespace uncuda::tasks
