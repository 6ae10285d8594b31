// Runs tasks in parallel, with the results that running them in order has.
//
//   Runtime runtime;
//   runtime.submit({writes(a)}, [&] { a = 1; });
//   runtime.submit({reads(a), writes(b)}, [&] { b = a; });
//   runtime.drain();
//
// Link `uncuda::tasks`.
#pragma once

#include <uncuda/tasks/function.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <initializer_list>
#include <span>
#include <vector>

namespace uncuda::tasks {

// Two tasks run in the order of submission if they touch the same byte, and one
// of them writes it.
struct Access {
  const void* data;
  std::size_t size;
  bool is_write;
};

template <typename T>
Access reads(const T* data, std::size_t count) {
  return {data, count * sizeof(T), false};
}

template <typename T>
Access writes(T* data, std::size_t count) {
  return {data, count * sizeof(T), true};
}

template <typename T>
Access reads(const T& object) {
  return reads(&object, 1);
}

template <typename T>
Access writes(T& object) {
  return writes(&object, 1);
}

// A span that can also be written as a list in braces, as an argument.
template <typename T>
struct List : std::span<const T> {
  using std::span<const T>::span;
  List(std::initializer_list<T> items)
      : std::span<const T>(items.begin(), items.size()) {}
};

// What tasks are submitted to. It serves one thread at a time, and not from
// inside its own tasks.
class Submitter {
 public:
  virtual ~Submitter() = default;

  // `after` names further tasks to wait for. A task that throws cancels every
  // task that depends on it.
  template <typename Callable>
  TaskId submit(
      List<Access> accesses, Callable callable, List<TaskId> after = {}) {
    return add(
        detail::Function::of<false>(std::move(callable)), accesses, after);
  }

  // For work that runs elsewhere. `start(id)` is called when the task is ready
  // and must not block. Unless it throws, the task lasts until
  // `Runtime::finish(id)`.
  template <typename Start>
  TaskId submit_deferred(
      List<Access> accesses, Start start, List<TaskId> after = {}) {
    return add(detail::Function::of<true>(std::move(start)), accesses, after);
  }

  // One step that calls `callable(index)` for each index below `count`, on up
  // to `width` threads at once. Returns the task that ends it.
  template <typename Callable>
  TaskId submit_blocks(
      List<Access> accesses, std::size_t count, std::size_t width,
      Callable callable, List<TaskId> after = {}) {
    struct Blocks {
      Callable callable;
      std::atomic<std::size_t> next;
    };
    const std::shared_ptr<Blocks> blocks(new Blocks{std::move(callable), 0});
    const TaskId gate = submit(accesses, [blocks] { blocks->next = 0; }, after);
    std::vector<TaskId> runners{gate};
    while (runners.size() <= std::min(count, std::max<std::size_t>(width, 1))) {
      const auto run = [blocks, count] {
        for (std::size_t index = 0; (index = blocks->next++) < count;) {
          blocks->callable(index);
        }
      };
      runners.push_back(submit({}, run, {gate}));
    }
    return submit(accesses, [] {}, runners);
  }

 protected:
  // Takes over `function`, also if it throws.
  virtual TaskId add(
      detail::Function function, std::span<const Access> accesses,
      std::span<const TaskId> after) = 0;
};

// Records tasks and their order, without running them, for `Runtime::replay`.
class Graph final : public Submitter {
 public:
  Graph();
  ~Graph() override;

  std::size_t size() const;

 private:
  friend class Runtime;
  struct State;

  TaskId add(
      detail::Function function, std::span<const Access> accesses,
      std::span<const TaskId> after) override;

  std::unique_ptr<State> state_;
};

struct RuntimeOptions {
  // Counting the submitter, which runs tasks whenever it has to wait. 0 means
  // one for each processor.
  unsigned threads = 0;
  // `submit` waits while this many tasks, rounded up to a power of two, have
  // been submitted since the oldest unfinished one.
  std::size_t window = 16384;
  // Called by the submitter about every 50 ms of waiting. What it throws ends
  // the wait, and leaves the tasks as they are.
  std::function<void()> check_interruption = {};
};

class Runtime final : public Submitter {
 public:
  explicit Runtime(RuntimeOptions options = {});
  // Cancels the tasks that have not started, and waits for the others.
  ~Runtime() override;

  unsigned threads() const;

  // Waits for all tasks. Then throws what the earliest failed one threw, and is
  // ready for more.
  void drain();
  // Waits for one task, and returns whether it succeeded.
  bool wait(TaskId id);
  // Waits until the submitter itself may make this access. False if a task that
  // it depends on failed or was cancelled.
  bool wait_for(Access access);
  // Drains, runs the graph's tasks in their recorded order, and drains again.
  // An interruption cancels them, and waits for those that have started.
  void replay(Graph& graph);
  // The middle of `replay`. Nothing orders these tasks against any others, so
  // drain before and after, and keep the graph until then.
  void launch(Graph& graph);

  // The id of the next task, and of the oldest that has not finished.
  TaskId next_id() const;
  TaskId oldest_unfinished();

  // Any thread may call the following.

  // Ends a deferred task, once.
  void finish(TaskId id, const std::exception_ptr& error = nullptr);
  // No further task starts until the end of the next `drain`, which throws
  // `error`, if any, unless a task has failed.
  void cancel(const std::exception_ptr& error = nullptr);
  // Lends the calling thread: runs tasks until none is ready.
  void help();

 private:
  struct State;

  TaskId add(
      detail::Function function, std::span<const Access> accesses,
      std::span<const TaskId> after) override;

  std::unique_ptr<State> state_;
};

}  // namespace uncuda::tasks
