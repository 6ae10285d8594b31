#include "tasks/host/execution.h"

#include <unistd.h>

#include <stdexcept>
#include <utility>

#include "tasks/spin.h"

namespace uncuda::tasks {
namespace {

using namespace std::chrono_literals;

// What `close` grants running tasks after an interruption or a death.
constexpr auto kGrace = 300ms;

}  // namespace

void Execution::check_children() {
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

void Execution::check() {
  // A Ctrl-C may have killed the children as well, and is the better reason.
  const bool before = std::exchange(was_interrupted, true);
  if (hooks.check_interruption) {
    hooks.check_interruption();
  }
  Pool::check_stopping();
  was_interrupted = before;
  check_children();
}

void Execution::cancel() {
  is_cancelled = true;
  runtime.cancel();
  subs.drop_queued();
  next_level.drop_queued();
}

void Execution::attend_until(TaskId end) {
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

void Execution::wait_until_idle() {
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

void Execution::wait_and_report() {
  wait_until_idle();
  is_cancelled = was_interrupted = false;
  owners.clear();
  runtime.drain();
}

void Execution::settle() {
  if (!is_cancelled) {
    return;
  }
  wait_until_idle();
  try {
    wait_and_report();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void Execution::make_room() {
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

std::exception_ptr Execution::wait_for_running() {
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

}  // namespace uncuda::tasks
