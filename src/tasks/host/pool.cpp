#include "tasks/host/pool.h"

#include <stdexcept>
#include <utility>

namespace uncuda::tasks {
namespace {

using namespace std::chrono_literals;

// How often to look at the mailbox of a child that never rings.
constexpr auto kShortestNap = 20us;
constexpr auto kLongestNap = 1000us;

constexpr const char* kClosed = "the DistWorker was closed";

thread_local const std::atomic<bool>* own_pool_is_stopping = nullptr;

}  // namespace

void Pool::add(ThreadWorker worker) {
  slots_.emplace_back(new Slot{std::move(worker)});
}

void Pool::add(ProcessWorker worker) {
  slots_.emplace_back(new Slot{
      {nullptr, std::move(worker.check)},
      static_cast<Mailbox*>(worker.mailbox)});
  if (Slot& slot = *slots_.back(); worker.uses_serve_mailbox) {
    slot.bell = &slot.mailbox->for_parent;
  }
  children_.add(worker.mailbox, worker.pid);
  has_processes_ = true;
}

bool Pool::has(const void* mailbox) const {
  return std::ranges::any_of(
      slots_, [&](const auto& slot) { return slot->mailbox == mailbox; });
}

void Pool::start() {
  children_.survey();
  callables_at_start_ = ChipCallable::built_count();
  for (const auto& owned : slots_) {
    owned->thread = std::thread([this, &slot = *owned] {
      own_pool_is_stopping = &is_stopping_;
      if (slot.mailbox != nullptr) {
        watch(slot);
      } else if (slot.worker.attend) {
        slot.worker.attend([&] { serve(slot); });
      } else {
        serve(slot);
      }
    });
  }
}

void Pool::check_size(std::size_t members) const {
  if (members <= slots_.size()) {
    return;
  }
  const std::string name = type_ == WorkerType::SUB ? "SUB" : "NEXT_LEVEL";
  throw std::runtime_error(
      slots_.empty()
          ? "there is no " + name + " worker to run the task"
          : "a group of " + std::to_string(members) +
                " is larger than the pool of " + std::to_string(slots_.size()) +
                " " + name + " workers");
}

void Pool::check(const Job& job) {
  if (has_processes_ && job.chip_callable) {
    const ChipCallable& callable = *job.chip_callable;
    const std::uint64_t serial = callable.serial();
    is_inherited_.resize(callables_at_start_);
    if (serial >= callables_at_start_ ||
        !(is_inherited_[serial] ||
          children_.have_copy(
              {static_cast<const std::byte*>(callable.buffer_ptr()),
               callable.buffer_size()}))) {
      throw std::runtime_error(
          "a child cannot see the callable: it was built after the fork");
    }
    is_inherited_[serial] = true;
  }
  for (const TaskArgs& args : job.members) {
    check_member(job.callable, args, job.config);
  }
}

void Pool::check_member(
    std::uint64_t callable, const TaskArgs& args,
    const ChipCallConfig& config) const {
  if (has_processes_) {
    Mailbox::check_fits(args);
  }
  for (const auto& slot : slots_) {
    if (slot->worker.check) {
      slot->worker.check(callable, args, config);
    }
  }
}

void Pool::check_visible(
    const ContinuousTensor& tensor, std::size_t index) const {
  if (!children_.share(tensor.data, tensor.nbytes())) {
    throw std::runtime_error(
        "a child cannot see tensor " + std::to_string(index) +
        ": it must lie in shared memory mapped before the fork, or come from "
        "alloc on a DistWorker made before it");
  }
}

void Pool::push(TaskId id, std::shared_ptr<const Job> job) {
  const std::size_t members = job->members.size();
  auto ticket = std::make_shared<Ticket>(Ticket{id, std::move(job), members});
  const std::lock_guard lock(mutex_);
  if (is_stopping_) {
    throw std::runtime_error(kClosed);
  }
  queue_.push_back(std::move(ticket));
  dispatch();
}

// A group waits at the head, so that single tasks cannot starve it.
void Pool::dispatch() {
  while (!queue_.empty() && !is_stopping_ &&
         busy_ + queue_.front()->unfinished <= slots_.size()) {
    const std::shared_ptr<Ticket> ticket = std::move(queue_.front());
    queue_.pop_front();
    const Job& job = *ticket->job;
    std::size_t member = 0;
    for (auto at = slots_.begin(); member < job.members.size(); ++at) {
      Slot& slot = **at;
      if (slot.ticket) {
        continue;
      }
      ++busy_;
      slot.ticket = ticket;
      slot.member = member++;
      slot.poster.note();
      slot.posted = ticket->id;
      if (slot.mailbox == nullptr) {
        slot.bell->ring();
        continue;
      }
      slot.mailbox->post(job.callable, job.members[slot.member], job.config);
      if (!slot.child_rings() && !slot.is_watched) {
        slot.bell->ring();
      }
    }
  }
}

void Pool::complete(Slot& slot, const std::string& error) {
  std::shared_ptr<Ticket> ticket;
  {
    const std::lock_guard lock(mutex_);
    ticket = std::move(slot.ticket);
    if (!error.empty() && ticket->error.empty()) {
      const Job& job = *ticket->job;
      const std::string member =
          " (member " + std::to_string(slot.member) + ")";
      ticket->error = "task " + std::to_string(job.slot) +
                      (job.members.size() > 1 ? member : "") +
                      " failed: " + error;
    }
    --busy_;
    dispatch();
    if (--ticket->unfinished != 0) {
      return;
    }
  }
  // First, so that a task which has ended holds no buffer.
  ticket->job.reset();
  runtime_.finish(
      ticket->id,
      ticket->error.empty()
          ? nullptr
          : std::make_exception_ptr(std::runtime_error(ticket->error)));
}

bool Pool::collect(Slot& slot) {
  TaskId id = slot.posted;
  if (id == 0 || slot.mailbox->state != Mailbox::kTaskDone ||
      !slot.posted.compare_exchange_strong(id, 0)) {
    return false;
  }
  complete(slot, slot.mailbox->take_error(type_));
  return true;
}

bool Pool::poll() {
  bool has_collected = false;
  for (const auto& slot : slots_) {
    has_collected |= slot->mailbox != nullptr && collect(*slot);
  }
  return has_collected;
}

void Pool::give_way() const {
  for (const auto& slot : slots_) {
    if (slot->posted == 0) {
      continue;
    }
    if (slot->mailbox == nullptr) {
      slot->server.give_way();
    } else if (slot->child_rings()) {
      slot->mailbox->child.give_way();
    }
  }
}

void Pool::serve(Slot& slot) {
  const auto has_orders = [&] { return slot.posted != 0 || is_stopping_; };
  while (true) {
    slot.poster.spin_until(kSpinBeforeSleep, has_orders);
    for (auto seen = slot.bell->rings(); !has_orders();
         seen = slot.bell->rings()) {
      slot.bell->wait(seen);
    }
    if (slot.posted == 0) {
      return;
    }
    slot.server.note();
    std::string error;
    try {
      const Job& job = *slot.ticket->job;
      slot.worker.run(job.callable, job.members[slot.member], job.config);
    } catch (...) {
      error = message_of(std::current_exception());
    }
    slot.posted = 0;
    complete(slot, error);
  }
}

// While idle, it leaves the mailbox of a polling child alone: that one's owner
// may unmap it before `stop`.
void Pool::watch(Slot& slot) {
  TaskId last_seen = 0;
  auto nap = kLongestNap;
  while (true) {
    const auto seen = slot.bell->rings();
    if (is_stopping_) {
      return;
    }
    collect(slot);
    slot.is_watched = false;
    const TaskId id = slot.posted;
    nap = id != 0 && id != last_seen ? kShortestNap
                                     : std::min(nap * 3 / 2, kLongestNap);
    last_seen = id;
    const bool naps = !slot.child_rings() && (id != 0 || nap < kLongestNap);
    slot.is_watched = naps;
    slot.bell->wait(seen, naps ? nap : 0us);
  }
}

void Pool::drop_queued() {
  std::deque<std::shared_ptr<Ticket>> dropped;
  {
    const std::lock_guard lock(mutex_);
    dropped.swap(queue_);
  }
  for (const auto& ticket : dropped) {
    ticket->job.reset();
    runtime_.finish(ticket->id);
  }
}

void Pool::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  drop_queued();
  for (const auto& slot : slots_) {
    if (!slot->thread.joinable()) {
      continue;
    }
    slot->bell->ring();
    slot->thread.join();
    if (slot->posted.exchange(0) != 0) {
      complete(*slot, kClosed);
    }
  }
}

void Pool::check_stopping() {
  if (own_pool_is_stopping != nullptr && *own_pool_is_stopping) {
    throw std::runtime_error(kClosed);
  }
}

}  // namespace uncuda::tasks
