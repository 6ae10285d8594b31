#include "tasks/host/children.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <optional>

namespace uncuda::tasks {
namespace {

std::optional<Mapping> find(
    const std::vector<Mapping>& mappings, std::uint64_t address) {
  const auto at =
      std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
  if (at == mappings.end() || address < at->start) {
    return std::nullopt;
  }
  return *at;
}

bool is_same_memory(const Mapping& one, const Mapping& other) {
  return one.is_shared && other.is_shared && one.device == other.device &&
         one.inode == other.inode &&
         one.start - one.offset == other.start - other.offset;
}

// Fails if `pid` is no child of ours, or has been reaped.
bool peek(int pid, siginfo_t& ending) {
  ending = {};
  return waitid(P_PID, pid, &ending, WEXITED | WNOHANG | WNOWAIT) == 0;
}

std::vector<int> own_children() {
  std::vector<int> pids = possible_children();
  std::erase_if(pids, [](int pid) {
    siginfo_t ending;
    return !peek(pid, ending);
  });
  return pids;
}

std::string describe(int pid, const siginfo_t& ending) {
  std::string subject = "worker process " + std::to_string(pid) + " died";
  if (ending.si_pid == 0) {
    return subject;
  }
  return subject +
         (ending.si_code == CLD_EXITED ? " with exit status " : " of signal ") +
         std::to_string(ending.si_status);
}

// Linux signals a child when the *thread* that forked it ends, and keeps
// doing so after an exec. So the signal is one that is ignored by default, and
// its handler looks at what has happened.
constexpr int kParentSignal = SIGURG;

// In shared memory: the processes that are to end with their parent.
using Roster = std::array<std::atomic<int>, 4096>;
std::atomic<Roster*> roster = nullptr;
std::atomic<int> fork_watches = 0;
std::atomic<int> forking_process = 0;
std::atomic<int> watched_parent = 0;
std::atomic<bool> is_tied = false;

void on_parent_signal(int /*signal*/) {
  if (getppid() == watched_parent) {
    return;
  }
  const int self = getpid();
  const auto is_self = [&](const auto& pid) { return pid == self; };
  if (is_tied || (roster != nullptr && std::ranges::any_of(*roster, is_self))) {
    kill(self, SIGKILL);
  }
}

void watch_parent(int parent) {
  watched_parent = parent;
  struct sigaction action{};
  action.sa_handler = on_parent_signal;
  action.sa_flags = SA_RESTART;
  sigaction(kParentSignal, &action, nullptr);
  signal_when_ended(parent, kParentSignal);
  on_parent_signal(kParentSignal);
}

void after_fork_in_child() {
  is_tied = false;
  struct sigaction present{};
  sigaction(kParentSignal, nullptr, &present);
  if (fork_watches != 0 && (present.sa_handler == SIG_DFL ||
                            present.sa_handler == on_parent_signal)) {
    watch_parent(forking_process);
  }
}

// Also strikes off those that have gone, whose numbers may be given out again.
void enrol(int pid) {
  if (roster == nullptr) {
    return;
  }
  for (std::atomic<int>& place : *roster) {
    int seen = place;
    if ((seen == 0 ? pid != 0 : kill(seen, 0) != 0) &&
        place.compare_exchange_strong(seen, pid)) {
      pid = 0;
    }
  }
}

}  // namespace

ForkWatch::ForkWatch() {
  [[maybe_unused]] static const int registered = [] {
    void* const page = mmap(
        nullptr, sizeof(Roster), PROT_READ | PROT_WRITE,
        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    roster = page == MAP_FAILED ? nullptr : static_cast<Roster*>(page);
    return pthread_atfork(
        [] { forking_process = getpid(); }, nullptr, after_fork_in_child);
  }();
  ++fork_watches;
}

ForkWatch::~ForkWatch() {
  --fork_watches;
}

void end_with_parent(int parent) {
  is_tied = true;
  watch_parent(parent);
}

bool is_mapped(std::uint64_t address) {
  const auto page = static_cast<std::uint64_t>(getpagesize());
  return msync(reinterpret_cast<void*>(address / page * page), 1, MS_ASYNC) ==
             0 ||
         errno != ENOMEM;
}

void Children::add(const void* mailbox, int pid) {
  registered_.push_back({reinterpret_cast<std::uintptr_t>(mailbox), pid});
}

void Children::survey() {
  if (registered_.empty()) {
    return;
  }
  own_mappings_ = std::make_unique<OwnMappings>();
  const std::vector<Mapping> ours = mappings_of(getpid());
  std::string zombie;
  for (const int pid : own_children()) {
    std::vector<Mapping> view = mappings_of(pid);
    const auto may_serve = [&](const Registered& worker) {
      if (worker.pid != 0) {
        return worker.pid == pid;
      }
      const auto own = find(ours, worker.mailbox);
      const auto theirs = find(view, worker.mailbox);
      return own && theirs && is_same_memory(*own, *theirs);
    };
    if (std::ranges::any_of(registered_, may_serve)) {
      pids_.push_back(pid);
      enrol(pid);
      if (!view.empty()) {
        std::erase_if(view, [](const Mapping& one) { return !one.is_shared; });
        views_.push_back(std::move(view));
      }
    } else if (siginfo_t ending; peek(pid, ending) && ending.si_pid != 0) {
      zombie = describe(pid, ending);
    }
  }
  // A private mailbox can only be served by a thread, which sees everything.
  const auto needs_process = [&](const Registered& worker) {
    const auto own = find(ours, worker.mailbox);
    return own && own->is_shared;
  };
  if (std::ranges::any_of(registered_, needs_process)) {
    if (pids_.size() < registered_.size()) {
      early_death_ = zombie;
    }
    if (views_.empty() && !ours.empty()) {
      views_.push_back(ours);
    }
  }
  for (const Registered& worker : registered_) {
    if (worker.pid != 0 && std::ranges::count(pids_, worker.pid) == 0) {
      early_death_ = describe(worker.pid, {});
    }
  }
}

bool Children::share(std::uint64_t start, std::uint64_t size) const {
  for (std::uint64_t at = start; !views_.empty() && at - start < size;) {
    const auto own = own_mappings_->at(at);
    if (!own) {
      return false;
    }
    std::uint64_t end = own->end;
    for (const std::vector<Mapping>& view : views_) {
      const auto theirs = find(view, at);
      if (!theirs || !is_same_memory(*own, *theirs)) {
        return false;
      }
      end = std::min(end, theirs->end);
    }
    at = end;
  }
  return true;
}

bool Children::have_copy(std::span<const std::byte> bytes) const {
  return std::ranges::none_of(
      pids_, [&](int pid) { return differs_in(pid, bytes); });
}

std::string Children::obituary() {
  for (auto pid = pids_.begin(); pid != pids_.end();) {
    siginfo_t ending;
    if (peek(*pid, ending) && ending.si_pid == 0) {
      ++pid;
      continue;
    }
    // With more children than mailboxes, one that leaves quietly was no worker.
    const bool has_failed = ending.si_pid != 0 && ending.si_status != 0;
    if (has_failed || pids_.size() <= registered_.size()) {
      return describe(*pid, ending);
    }
    pid = pids_.erase(pid);
  }
  return early_death_;
}

}  // namespace uncuda::tasks
