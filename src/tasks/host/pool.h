// The workers of one type, and the queue of their ready tasks.
//
// There is no scheduler thread: whoever makes a task ready, or a worker idle,
// hands out what it can.
#pragma once

#include <uncuda/tasks/runtime.h>

#include <deque>
#include <thread>

#include "tasks/host/children.h"
#include "tasks/host/heaps.h"
#include "tasks/host/mailbox.h"

namespace uncuda::tasks {

struct Job {
  std::int64_t slot;
  std::uint64_t callable;
  ChipCallConfig config;
  std::vector<TaskArgs> members = {};
  std::vector<Heaps::Lease> leases = {};
  std::optional<ChipCallable> chip_callable = {};
};

class Pool {
 public:
  Pool(WorkerType type, Runtime& runtime) : type_(type), runtime_(runtime) {}

  void add(ThreadWorker worker);
  void add(ProcessWorker worker);
  bool has(const void* mailbox) const;
  void start();

  // These throw for a job that could not run.
  void check_size(std::size_t members) const;
  void check(const Job& job);
  void check_member(
      std::uint64_t callable, const TaskArgs& args,
      const ChipCallConfig& config) const;
  void check_visible(const ContinuousTensor& tensor, std::size_t index) const;

  Children& children() {
    return children_;
  }

  // Any thread may call the next four.
  void push(TaskId id, std::shared_ptr<const Job> job);
  // Takes the children's results, and says whether there were any.
  bool poll();
  // Lets a busy worker have this processor, if it is there.
  void give_way() const;
  // Ends the queued tasks without running them.
  void drop_queued();

  // Gives up on the tasks of processes, and joins the threads.
  void stop();
  // On a worker's thread, throws once its pool is stopping.
  static void check_stopping();

 private:
  struct Ticket {
    TaskId id;
    std::shared_ptr<const Job> job;
    std::size_t unfinished;
    std::string error = {};
  };

  struct Slot {
    bool child_rings() const {
      return bell != &own_bell;
    }

    ThreadWorker worker;
    Mailbox* mailbox = nullptr;
    // Null while idle.
    std::shared_ptr<Ticket> ticket = {};
    std::size_t member = 0;
    // The task whose result nobody has taken yet, or 0.
    std::atomic<TaskId> posted = 0;
    // Whether the watcher of a polling child will look again by itself.
    std::atomic<bool> is_watched = false;
    Whereabouts poster = {};
    Whereabouts server = {};
    Bell own_bell = {};
    // What its thread sleeps on.
    Bell* bell = &own_bell;
    std::thread thread = {};
  };

  void dispatch();
  void complete(Slot& slot, const std::string& error);
  bool collect(Slot& slot);
  void serve(Slot& slot);
  void watch(Slot& slot);

  const WorkerType type_;
  Runtime& runtime_;
  std::vector<std::unique_ptr<Slot>> slots_;
  bool has_processes_ = false;
  Children children_;
  std::uint64_t callables_at_start_ = 0;
  // By serial: the callables that the children are known to have.
  std::vector<bool> is_inherited_;
  std::atomic<bool> is_stopping_ = false;

  std::mutex mutex_;
  std::deque<std::shared_ptr<Ticket>> queue_;
  std::size_t busy_ = 0;
};

}  // namespace uncuda::tasks
