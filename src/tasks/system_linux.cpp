#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "tasks/system.h"

namespace uncuda::tasks {
namespace {

// The kernel is slow to list them, so ask for no more than `last`.
std::vector<Mapping> mappings_up_to(int pid, std::uint64_t last) {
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

// `struct procmap_query` of Linux 6.11, which older headers lack.
struct MappingQuery {
  std::uint64_t size, query_flags, address;
  std::uint64_t start, end, flags, page_size, offset, inode;
  std::uint32_t major, minor, name_size, build_id_size;
  std::uint64_t name, build_id;
};
constexpr std::uint64_t kSharedFlag = 8;

}  // namespace

unsigned usable_processors() {
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
  return std::max(std::thread::hardware_concurrency(), 1U);
}

int current_processor() {
  return sched_getcpu();
}

void sleep_on(
    std::atomic<std::uint32_t>& word, std::uint32_t seen,
    std::chrono::microseconds limit) {
  const timespec timeout{
      limit.count() / 1'000'000, limit.count() % 1'000'000 * 1000};
  syscall(
      SYS_futex, &word, FUTEX_WAIT, seen,
      limit.count() != 0 ? &timeout : nullptr, nullptr, 0);
}

void wake_one(std::atomic<std::uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void signal_when_ended(int /*parent*/, int signal) {
  prctl(PR_SET_PDEATHSIG, signal);
}

std::vector<int> possible_children() {
  std::vector<int> pids;
  if (DIR* const processes = opendir("/proc")) {
    while (const dirent* const entry = readdir(processes)) {
      if (const long pid = std::strtol(entry->d_name, nullptr, 10); pid > 0) {
        pids.push_back(static_cast<int>(pid));
      }
    }
    closedir(processes);
  }
  return pids;
}

std::vector<Mapping> mappings_of(int pid) {
  return mappings_up_to(pid, UINT64_MAX);
}

OwnMappings::OwnMappings()
    : descriptor_(open("/proc/self/maps", O_RDONLY | O_CLOEXEC)) {}

OwnMappings::~OwnMappings() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

// Only the inode tells a new anonymous mapping from an old one at its address.
std::optional<Mapping> OwnMappings::at(std::uint64_t address) const {
  MappingQuery query{};
  query.size = sizeof query;
  query.address = address;
  if (ioctl(descriptor_, _IOWR('f', 17, MappingQuery), &query) == 0) {
    return Mapping{query.start,  query.end,
                   query.offset, makedev(query.major, query.minor),
                   query.inode,  (query.flags & kSharedFlag) != 0};
  }
  const std::vector<Mapping> all = mappings_up_to(getpid(), address);
  if (all.empty() || address < all.back().start || address >= all.back().end) {
    return std::nullopt;
  }
  return all.back();
}

bool differs_in(int pid, std::span<const std::byte> bytes) {
  std::vector<std::byte> copy(bytes.size());
  const iovec local{copy.data(), copy.size()};
  const iovec remote{const_cast<std::byte*>(bytes.data()), bytes.size()};
  const ssize_t count = process_vm_readv(pid, &local, 1, &remote, 1, 0);
  if (count < 0) {
    return errno == EFAULT;
  }
  return static_cast<std::size_t>(count) != bytes.size() ||
         !std::ranges::equal(copy, bytes);
}

}  // namespace uncuda::tasks
