#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "sim/host_room.h"
#include "sim/host_watch.h"

namespace {

class SystemFiles {
 public:
  SystemFiles() {
    put("proc/meminfo",
        "MemTotal: 100 kB\nMemAvailable: 60 kB\nSwapTotal: 10 kB\nSwapFree: 4 "
        "kB\n");
  }
  ~SystemFiles() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  void put(const std::string& name, const char* text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text;
  }

  std::pair<std::int64_t, std::int64_t> room() const {
    const auto [total, left] = uncuda::sim::host_room(root_);
    return {total, left};
  }

 private:
  std::filesystem::path root_ = std::filesystem::temp_directory_path() /
                                ("host-room-" + std::to_string(getpid()));
};

}  // namespace

TEST_CASE("the host's room counts swap, and the tightest control group") {
  const SystemFiles files;
  CHECK(
      files.room() ==
      std::pair<std::int64_t, std::int64_t>(110 * 1024, 64 * 1024));
  SUBCASE("of version 2, above the process's own") {
    files.put("proc/self/cgroup", "0::/job/step\n");
    files.put("sys/fs/cgroup/job/step/memory.max", "max\n");
    files.put("sys/fs/cgroup/job/memory.max", "5000\n");
    files.put("sys/fs/cgroup/job/memory.current", "4000\n");
    files.put("sys/fs/cgroup/job/memory.swap.max", "0\n");
    files.put("sys/fs/cgroup/job/memory.swap.current", "0\n");
    files.put(
        "sys/fs/cgroup/job/memory.stat",
        "anon 9\ninactive_file 200\nactive_file 30\n");
    CHECK(files.room() == std::pair<std::int64_t, std::int64_t>(5000, 1230));
  }
  SUBCASE("of version 1, in a container") {
    files.put("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/one\n");
    files.put("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
    files.put("sys/fs/cgroup/memory/memory.usage_in_bytes", "4000\n");
    files.put(
        "sys/fs/cgroup/memory/memory.stat",
        "total_inactive_file 0\ntotal_active_file 0\n");
    CHECK(
        files.room() ==
        std::pair<std::int64_t, std::int64_t>(5000 + 4096, 1000 + 4096));
  }
}

// It would end this process with a failure otherwise.
TEST_CASE(
    "the watcher spares a process that allocates much and writes little") {
  std::jthread other(
      [] { uncuda::sim::note_host_allocation(std::size_t{1} << 50); });
  uncuda::sim::note_host_allocation(std::size_t{1} << 50);
  uncuda::sim::limit_host_memory(std::size_t{1} << 40, true);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  CHECK(uncuda::sim::host_room().left > 0);
}
