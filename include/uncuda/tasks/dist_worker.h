// Schedules chip runs and functions over pools of threads and processes, with
// the results that running them in order has.
#pragma once

#include <uncuda/tasks/chip_worker.h>

namespace uncuda::tasks {

enum class WorkerType { NEXT_LEVEL, SUB };
enum class TaskState { FREE, PENDING, READY, RUNNING, COMPLETED, CONSUMED };

inline constexpr std::size_t kMailboxSize = 4096;
inline constexpr std::uint64_t kDefaultHeapSize = 1 << 30;
inline constexpr std::size_t kHeapCount = 4;
inline constexpr std::size_t kMaxScopeDepth = 64;
// A DistWorker sets these to 1 where they are unset.
inline constexpr std::array kThreadCountVariables{
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS"};

using TaskFunction = std::function<void(
    std::uint64_t callable, const TaskArgs& args,
    const ChipCallConfig& config)>;

struct ThreadWorker {
  TaskFunction run;
  // Called by submit, to throw for a task that `run` could not start.
  TaskFunction check = {};
  // Wraps the whole life of the thread, and must call `serve`.
  std::function<void(const std::function<void()>& serve)> attend = {};
};

struct ProcessWorker {
  // `kMailboxSize` bytes of shared memory, mapped before the fork.
  void* mailbox;
  // With 0, `init` looks for the children that map the mailbox.
  int pid = 0;
  // Otherwise the child never wakes us, and its mailbox is polled.
  bool uses_serve_mailbox = false;
  TaskFunction check = {};
};

// How the submitting thread waits.
struct WaitHooks {
  // Wraps every wait, and must call `wait`.
  std::function<void(const std::function<void()>& wait)> around = {};
  // What it throws ends the wait. An interrupted drain can be taken up again;
  // an interrupted submit or replay cancels the run.
  InterruptionCheck check_interruption = {};
};

struct DistSubmitResult {
  std::int64_t task_slot;
};

// Recorded submits. It keeps their buffers allocated and their tensors alive.
struct DistGraph;
struct DistState;

// Serves one thread at a time. A refusal is a std::runtime_error, and changes
// nothing.
class DistOrchestrator {
 public:
  // An OUTPUT without data gets a heap buffer, whose address is put in `args`.
  DistSubmitResult submit(
      WorkerType type, std::uint64_t callable, TaskArgs& args,
      const ChipCallConfig& config = {});
  // One task, whose members start together on a worker each.
  DistSubmitResult submit_group(
      WorkerType type, std::uint64_t callable,
      std::span<TaskArgs* const> members, const ChipCallConfig& config = {});
  // Returns `tensor` with data, which lasts until its scope has closed and the
  // tasks that use it have ended.
  ContinuousTensor alloc(ContinuousTensor tensor);
  void scope_begin();
  void scope_end();
  // Waits for all tasks, and throws for the earliest that failed.
  void drain();

  // Calls `orchestrate` in a scope, and drains, also if it throws. An
  // interruption cancels the tasks that have not started.
  void run(const std::function<void()>& orchestrate);
  // Calls `orchestrate` in a scope, and records its submits in place of running
  // them.
  std::shared_ptr<DistGraph> capture(const std::function<void()>& orchestrate);
  // Waits for earlier tasks, runs the recorded ones, and waits for those.
  void replay(const std::shared_ptr<DistGraph>& graph);
  // No task that is waiting now will start.
  void cancel();

 private:
  friend class DistWorker;
  explicit DistOrchestrator(DistState& state) : state_(state) {}

  DistState& state_;
};

class DistWorker {
 public:
  // Maps the heaps and starts no thread, so that children can be forked next.
  explicit DistWorker(
      int level, std::uint64_t heap_size = kDefaultHeapSize,
      WaitHooks hooks = {});
  ~DistWorker();

  int level() const {
    return level_;
  }
  // Between `init` and `close`. Any thread may ask.
  bool is_running() const;

  // Workers are added before `init`. A chip must outlive `close`.
  void add_next_level_worker(ChipWorker& chip);
  void add_worker(WorkerType type, ThreadWorker worker);
  void add_process(WorkerType type, ProcessWorker worker);

  // Throws if a running worker's pool would refuse this task. Any thread may
  // call it, so that the level above can refuse the task first.
  void check(
      WorkerType type, std::uint64_t callable, const TaskArgs& args,
      const ChipCallConfig& config) const;

  void init();
  // Cancels the tasks that have not started and waits for the others. After an
  // interruption or a death, it gives up on those in processes.
  void close();

  DistOrchestrator& get_orchestrator() {
    return orchestrator_;
  }

 private:
  int level_;
  std::unique_ptr<DistState> state_;
  DistOrchestrator orchestrator_;
};

// The life of a child of process `parent`: runs the mailbox's tasks, and sleeps
// between them, until `shut_down_mailbox`. It is killed if the parent ends.
// What `run` throws goes back with `error_code`.
void serve_mailbox(
    void* mailbox, int parent, int error_code, const TaskFunction& run);
// False if the child is busy, and will not notice.
bool shut_down_mailbox(void* mailbox);

// Keeps the heaps that hold `address` mapped, but none of their buffers
// allocated. Null if it lies in no DistWorker's heaps.
Owner heaps_at(std::uint64_t address);

// Throws unless `callable` is the `buffer_ptr` of a ChipCallable that can take
// these arguments.
const void* checked_chip_callable(std::uint64_t callable, const TaskArgs& args);

}  // namespace uncuda::tasks
