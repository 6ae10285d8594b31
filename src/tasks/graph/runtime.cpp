#include <uncuda/tasks/runtime.h>

#include <stdexcept>

#include "tasks/graph/scheduler.h"
#include "tasks/graph/tracker.h"
#include "tasks/system.h"

namespace uncuda::tasks {
namespace {

constexpr std::chrono::milliseconds kInterruptionInterval{50};
constexpr std::size_t kLargestWindow = 1 << 24;
// Looking for ended tasks takes cache lines from the workers.
constexpr TaskId kTasksPerRetirement = 512;

std::size_t checked_window(std::size_t size) {
  if (size == 0 || size > kLargestWindow) {
    throw std::invalid_argument("a window holds 1 to 2^24 tasks");
  }
  return size;
}

}  // namespace

struct Graph::State {
  struct Node {
    detail::Function function;
    // Its predecessors end here in `edges`.
    std::size_t edges_end;
  };

  Tracker tracker;
  std::vector<Node> nodes;
  std::vector<TaskId> edges;
};

Graph::Graph() : state_(std::make_unique<State>()) {}

Graph::~Graph() {
  for (State::Node& node : state_->nodes) {
    node.function.destroy();
  }
}

std::size_t Graph::size() const {
  return state_->nodes.size();
}

TaskId Graph::add(
    detail::Function function, std::span<const Access> accesses,
    std::span<const TaskId> after) try {
  auto& [tracker, nodes, edges] = *state_;
  const auto needed = tracker.infer(nodes.size() + 1, accesses, after);
  edges.insert(edges.end(), needed.begin(), needed.end());
  nodes.push_back({function, edges.size()});
  return nodes.size();
} catch (...) {
  function.destroy();
  throw;
}

struct Runtime::State {
  explicit State(RuntimeOptions given)
      : check_interruption(std::move(given.check_interruption)),
        window(checked_window(given.window)),
        scheduler(
            window, failures,
            (given.threads != 0 ? given.threads : usable_processors()) - 1) {}

  TaskId retire() {
    TaskId& oldest = tracker.past.oldest_unfinished;
    while (oldest < next && window.has_ended(oldest)) {
      ++oldest;
    }
    tracker.past.earliest_failure =
        failures.any() ? failures.earliest() : Failures::kNone;
    return oldest;
  }

  // Waits add up, since each of a long series may be too short to check.
  void attend(
      TaskId id, std::chrono::nanoseconds patience, bool is_interruptible) {
    const auto start = Scheduler::Clock::now();
    scheduler.work_until(id, patience);
    unchecked += Scheduler::Clock::now() - start;
    if (unchecked >= kInterruptionInterval && is_interruptible &&
        check_interruption) {
      unchecked = {};
      check_interruption();
    }
  }

  void wait(TaskId id, bool is_interruptible = true) {
    while (!window.has_ended(id)) {
      attend(id, kInterruptionInterval, is_interruptible);
    }
  }

  // Waits for every task before `end`. The last one tends to end last.
  void wait_before(TaskId end, bool is_interruptible = true) {
    if (retire() < end) {
      wait(end - 1, is_interruptible);
    }
    while (retire() < end) {
      wait(tracker.past.oldest_unfinished, is_interruptible);
    }
  }

  void make_room() {
    const auto is_full = [&] {
      return next - tracker.past.oldest_unfinished >= window.size();
    };
    if (next % kTasksPerRetirement == 0 || is_full()) {
      scheduler.publish(next);
      retire();
      if (is_full()) {
        // A batch, so as not to wait again at once.
        const TaskId batch = std::min<TaskId>(window.size() / 16, 256);
        const TaskId oldest = tracker.past.oldest_unfinished;
        wait(oldest);
        attend(oldest + batch, std::chrono::microseconds(20), true);
        retire();
      }
    }
  }

  // Fills the next slot. Each predecessor is `offset` plus one of `needed`.
  void place(
      const detail::Function& function, std::span<const TaskId> needed,
      TaskId offset, bool is_borrowed) {
    __builtin_prefetch(&window.task(next + 8), 1);
    Task& task = window.task(next) = Task{function};
    task.is_borrowed = is_borrowed ? 1 : 0;
    for (const TaskId relative : needed) {
      const TaskId predecessor = offset + relative;
      if (predecessor >= tracker.past.oldest_unfinished) {
        window.add_predecessor(next, predecessor);
      } else if (
          !tracker.past.is_settled(predecessor) &&
          failures.contains(predecessor)) {
        task.is_doomed = 1;
      }
    }
    ++next;
  }

  void cancel_and_wait() {
    failures.cancel_all(nullptr);
    scheduler.publish(next);
    wait_before(next, false);
    reset();
  }

  std::exception_ptr reset() {
    tracker.past.earliest_failure = Failures::kNone;
    return failures.reset(next);
  }

  const std::function<void()> check_interruption;
  Window window;
  alignas(kCacheLine) Failures failures;
  alignas(kCacheLine) TaskId next = 1;
  std::chrono::nanoseconds unchecked{};
  Tracker tracker;
  Scheduler scheduler;
};

Runtime::Runtime(RuntimeOptions options)
    : state_(std::make_unique<State>(std::move(options))) {}

Runtime::~Runtime() {
  state_->cancel_and_wait();
}

unsigned Runtime::threads() const {
  return state_->scheduler.workers() + 1;
}

TaskId Runtime::add(
    detail::Function function, std::span<const Access> accesses,
    std::span<const TaskId> after) {
  State& state = *state_;
  const TaskId id = state.next;
  try {
    state.make_room();
    state.place(function, state.tracker.infer(id, accesses, after), 0, false);
  } catch (...) {
    function.destroy();
    throw;
  }
  state.scheduler.publish(state.next);
  if (function.is_deferred() && state.scheduler.workers() == 0) {
    help();
  }
  return id;
}

void Runtime::drain() {
  state_->wait_before(state_->next);
  if (const auto error = state_->reset()) {
    std::rethrow_exception(error);
  }
}

bool Runtime::wait(TaskId id) {
  if (id == 0 || id >= state_->next) {
    throw std::invalid_argument("no such task has been submitted");
  }
  state_->wait(id);
  return !state_->failures.any() || !state_->failures.contains(id);
}

bool Runtime::wait_for(Access access) {
  bool succeeded = true;
  for (const TaskId id : state_->tracker.conflicts(access)) {
    succeeded = wait(id) && succeeded;
  }
  return succeeded;
}

void Runtime::launch(Graph& graph) {
  State& state = *state_;
  const TaskId offset = state.next - 1;
  const std::span edges = graph.state_->edges;
  std::size_t begin = 0;
  for (const auto& [function, end] : graph.state_->nodes) {
    state.make_room();
    state.place(function, edges.subspan(begin, end - begin), offset, true);
    begin = end;
  }
  state.scheduler.publish(state.next);
}

void Runtime::replay(Graph& graph) {
  drain();
  try {
    launch(graph);
    state_->wait_before(state_->next);
  } catch (...) {
    state_->cancel_and_wait();
    throw;
  }
  drain();
}

TaskId Runtime::next_id() const {
  return state_->next;
}

TaskId Runtime::oldest_unfinished() {
  return state_->retire();
}

void Runtime::finish(TaskId id, const std::exception_ptr& error) {
  state_->scheduler.finish(id, error);
}

void Runtime::cancel(const std::exception_ptr& error) {
  state_->failures.cancel_all(error);
}

void Runtime::help() {
  state_->scheduler.work(0, false);
}

}  // namespace uncuda::tasks
