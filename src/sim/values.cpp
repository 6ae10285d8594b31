#include "sim/values.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "sim/process_wide.h"

namespace uncuda::sim {
namespace {

struct ValuesEntry {
  // Keeps the address from being used again, but not the data alive.
  c10::weak_intrusive_ptr<c10::StorageImpl> storage;
  Values values;
};

struct ValuesTable {
  std::mutex mutex;
  std::unordered_map<const c10::StorageImpl*, ValuesEntry> entries;
  std::size_t sweep_at = 0;
};

}  // namespace

Values values_of(const c10::Storage& host) {
  auto& table = process_wide<ValuesTable>();
  const std::lock_guard lock(table.mutex);
  const auto found = table.entries.find(host.unsafeGetStorageImpl());
  return found != table.entries.end() ? found->second.values : Values{};
}

void set_values(const c10::Storage& host, const Values& values) {
  auto& table = process_wide<ValuesTable>();
  const std::lock_guard lock(table.mutex);
  table.entries.insert_or_assign(
      host.unsafeGetStorageImpl(),
      ValuesEntry{host.getWeakStorageImpl(), values});
  if (table.entries.size() > table.sweep_at) {
    std::erase_if(table.entries, [](const auto& entry) {
      return entry.second.storage.expired();
    });
    table.sweep_at = 2 * table.entries.size() + 1024;
  }
}

std::vector<c10::Storage> storages_holding(
    std::span<const std::uintptr_t> addresses) {
  // Released after the lock, since one may be the last reference by then.
  std::vector<c10::Storage> live;
  {
    auto& table = process_wide<ValuesTable>();
    const std::lock_guard lock(table.mutex);
    for (const auto& [address, entry] : table.entries) {
      if (auto storage = entry.storage.lock()) {
        live.emplace_back(std::move(storage));
      }
    }
  }
  std::erase_if(live, [&](const c10::Storage& storage) {
    const auto start = reinterpret_cast<std::uintptr_t>(storage.data());
    return std::ranges::none_of(addresses, [&](std::uintptr_t address) {
      return address - start < storage.nbytes();
    });
  });
  return live;
}

void clear_values() {
  auto& table = process_wide<ValuesTable>();
  const std::lock_guard lock(table.mutex);
  table.entries.clear();
}

}  // namespace uncuda::sim
