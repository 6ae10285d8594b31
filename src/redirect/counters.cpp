#include "redirect/counters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <system_error>

namespace uncuda::redirect {
namespace {

struct Entry {
  std::array<char, 120> name;
  Counter calls;
};

// Filled from the front. It has pages of its own, so that a file can back it.
using Table = std::array<Entry, 1024>;

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

struct Registry {
  Registry()
      : table(
            static_cast<Table*>(mmap(
                nullptr, sizeof(Table), kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0))) {
    if (table == MAP_FAILED) {
      throw std::bad_alloc();
    }
  }

  std::mutex mutex;
  Table* table;
};

// Never destroyed: other threads may still be counting during exit.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

Counts counts_in(const Table& table) {
  Counts counts;
  for (const Entry& entry : table) {
    if (entry.name[0] != '\0') {
      counts[entry.name.data()] = entry.calls;
    }
  }
  return counts;
}

}  // namespace

Counter& counter(const std::string& name) {
  const std::lock_guard lock(registry().mutex);
  for (Entry& entry : *registry().table) {
    if (entry.name[0] == '\0') {
      name.copy(entry.name.data(), entry.name.size() - 1);
      return entry.calls;
    }
    if (name == entry.name.data()) {
      return entry.calls;
    }
  }
  throw std::length_error("too many counters");
}

Counts read_counters() {
  const std::lock_guard lock(registry().mutex);
  return counts_in(*registry().table);
}

void reset_counters() {
  for (Entry& entry : *registry().table) {
    entry.calls = 0;
  }
}

void keep_counters_in(const std::string& path) {
  const std::lock_guard lock(registry().mutex);
  Table* table = registry().table;
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  const bool kept =
      file >= 0 && write(file, table, sizeof(Table)) == sizeof(Table) &&
      mmap(table, sizeof(Table), kReadWrite, MAP_SHARED | MAP_FIXED, file, 0) !=
          MAP_FAILED;
  const int error = errno;
  if (file >= 0) {
    close(file);
  }
  if (!kept) {
    throw std::system_error(error, std::generic_category(), path);
  }
}

Counts read_counters_from(const std::string& path) {
  const auto table = std::make_unique<Table>();
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(table.get()), sizeof(Table));
  return counts_in(*table);
}

}  // namespace uncuda::redirect
