#include "redirect/counters.h"

#include <array>
#include <filesystem>
#include <fstream>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "platform/mapped_file.h"

namespace uncuda::redirect {
namespace {

struct Entry {
  std::array<char, 120> name;
  Counter calls;
};

// Filled from the front. It has pages of its own, so that a file can back it.
using Table = std::array<Entry, 1024>;

struct Registry {
  std::mutex mutex;
  Table* table = static_cast<Table*>(platform::map_movable(sizeof(Table)));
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
  platform::move_to_file(registry().table, sizeof(Table), path);
}

Counts read_counters_from(const std::string& path) {
  const auto table = std::make_unique<Table>();
  const std::filesystem::path name(std::u8string(path.begin(), path.end()));
  std::ifstream(name, std::ios::binary)
      .read(reinterpret_cast<char*>(table.get()), sizeof(Table));
  return counts_in(*table);
}

}  // namespace uncuda::redirect
