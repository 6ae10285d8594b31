#include "tasks/host/children.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>

namespace uncuda::tasks {
namespace {

// By address. The kernel is slow to list them, so ask for no more than `last`.
std::vector<Mapping> mappings_of(int pid, std::uint64_t last = UINT64_MAX) {
  std::vector<Mapping> mappings;
  const std::string path = "/proc/" + std::to_string(pid) + "/maps";
  FILE* const file = std::fopen(path.c_str(), "re");
  if (file == nullptr) {
    return mappings;
  }
  char* line = nullptr;
  for (std::size_t room = 0; getline(&line, &room, file) > 0;) {
    // "start-end rwxs offset major:minor inode name"
    char* at = line;
    const auto number = [&](int base) {
      const std::uint64_t value = std::strtoull(at, &at, base);
      ++at;
      return value;
    };
    Mapping& mapping = mappings.emplace_back();
    mapping.start = number(16);
    mapping.end = number(16);
    mapping.is_shared = at[3] == 's';
    at += 5;
    mapping.offset = number(16);
    const std::uint64_t major = number(16);
    mapping.device = makedev(major, number(16));
    mapping.inode = number(10);
    if (mapping.end > last) {
      break;
    }
  }
  std::free(line);
  std::fclose(file);
  return mappings;
}

std::optional<Mapping> find(
    const std::vector<Mapping>& mappings, std::uint64_t address) {
  const auto at =
      std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
  if (at == mappings.end() || address < at->start) {
    return std::nullopt;
  }
  return *at;
}

// `struct procmap_query` of Linux 6.11, which older headers lack.
struct MappingQuery {
  std::uint64_t size, query_flags, address;
  std::uint64_t start, end, flags, page_size, offset, inode;
  std::uint32_t major, minor, name_size, build_id_size;
  std::uint64_t name, build_id;
};
constexpr std::uint64_t kSharedFlag = 8;

// Only the inode tells a new anonymous mapping from an old one at its address.
std::optional<Mapping> own_mapping(int maps, std::uint64_t address) {
  MappingQuery query{};
  query.size = sizeof query;
  query.address = address;
  if (ioctl(maps, _IOWR('f', 17, MappingQuery), &query) != 0) {
    return find(mappings_of(getpid(), address), address);
  }
  return Mapping{query.start,  query.end,
                 query.offset, makedev(query.major, query.minor),
                 query.inode,  (query.flags & kSharedFlag) != 0};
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
  std::vector<int> pids;
  if (DIR* const processes = opendir("/proc")) {
    while (const dirent* const entry = readdir(processes)) {
      const auto pid =
          static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
      if (siginfo_t ending; pid > 0 && peek(pid, ending)) {
        pids.push_back(pid);
      }
    }
    closedir(processes);
  }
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

// The kernel signals a child when the *thread* that forked it ends, and keeps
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
  prctl(PR_SET_PDEATHSIG, kParentSignal);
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
  unsigned char resident = 0;
  return mincore(
             reinterpret_cast<void*>(address / page * page), 1, &resident) ==
             0 ||
         errno != ENOMEM;
}

Children::~Children() {
  if (own_maps_ >= 0) {
    close(own_maps_);
  }
}

void Children::add(const void* mailbox, int pid) {
  registered_.push_back({reinterpret_cast<std::uintptr_t>(mailbox), pid});
}

void Children::survey() {
  if (registered_.empty()) {
    return;
  }
  own_maps_ = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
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
    const auto own = own_mapping(own_maps_, at);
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
  std::vector<std::byte> copy(bytes.size());
  const iovec local{copy.data(), copy.size()};
  const iovec remote{const_cast<std::byte*>(bytes.data()), bytes.size()};
  return std::ranges::all_of(pids_, [&](int pid) {
    const ssize_t count = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    if (count < 0) {
      return errno != EFAULT;
    }
    return static_cast<std::size_t>(count) == bytes.size() &&
           std::ranges::equal(copy, bytes);
  });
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
