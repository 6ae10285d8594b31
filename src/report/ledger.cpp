#include "report/ledger.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>

namespace uncuda::report {
namespace {

constexpr std::size_t kNameSize = 512;

// Intervals start at a microsecond, and double whenever the table is full.
struct Timeline {
  int doublings;
  std::size_t used;
  Level now;
  std::array<Level, Ledger::kSamples> highest;

  void add(Level level, std::int64_t microseconds) {
    const auto slot = [&] {
      return static_cast<std::size_t>(microseconds >> doublings);
    };
    for (; slot() >= highest.size(); ++doublings) {
      for (std::size_t from = 0; from < used; ++from) {
        if (from % 2 == 0) {
          highest[from / 2] = highest[from];
        }
        highest[from / 2].raise_to(highest[from]);
      }
      if (used % 2 == 1) {
        highest[used / 2].raise_to(now);
      }
      used = (used + 1) / 2;
    }
    for (; used <= slot(); ++used) {
      highest[used] = now;
    }
    highest[used - 1].raise_to(level);
    now = level;
  }
};

struct DeviceRecord {
  bool is_used() const {
    return peak.reserved != 0 || refusals != 0;
  }

  Level peak;
  Level need;
  std::int64_t refusals;
  std::int64_t largest_demand;
  // While true, `held` is the state at the peak and `held_at_peak` is stale.
  bool at_peak;
  Timeline timeline;
  std::array<std::int64_t, Ledger::kSites> held;
  std::array<std::int64_t, Ledger::kSites> held_at_peak;
};

}  // namespace

// All zeros is the empty state, and the file stays sparse.
struct Ledger::File {
  std::atomic<std::uint32_t> last_site;
  std::array<std::array<char, kNameSize>, kSites> names;
  std::array<DeviceRecord, kDevices> devices;
};

Ledger::Ledger(const std::string& path, const Ledger* parent) {
  if (parent != nullptr) {
    first_site_ = parent->first_site_ + kSites;
    inherited_ = latest_ = parent->latest_;
  }
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  void* memory = MAP_FAILED;
  if (descriptor >= 0 && ftruncate(descriptor, sizeof(File)) == 0) {
    memory = mmap(
        nullptr, sizeof(File), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
        0);
  }
  const int error = errno;
  if (descriptor >= 0) {
    close(descriptor);
  }
  if (memory == MAP_FAILED) {
    throw std::system_error(error, std::generic_category(), path);
  }
  file_ = static_cast<File*>(memory);
}

Ledger::~Ledger() {
  munmap(file_, sizeof(File));
}

std::uint32_t Ledger::site(const std::string& name) {
  if (const auto known = sites_.find(name); known != sites_.end()) {
    return known->second;
  }
  const std::uint32_t next = file_->last_site + 1;
  if (next >= kSites) {
    return unknown_site();
  }
  // The end of a long path says more than its start.
  const std::size_t length = std::min(name.size(), kNameSize - 1);
  name.copy(file_->names[next].data(), length, name.size() - length);
  file_->last_site = next;
  return sites_[name] = first_site_ + next;
}

void Ledger::record(const sim::MemoryEvent& event, std::int64_t microseconds) {
  DeviceRecord& device = file_->devices.at(event.device);
  const Level total{event.allocated, event.reserved};
  latest_[event.device] = total;
  Level& inherited = inherited_[event.device];
  const bool is_own = event.site >= first_site_;
  inherited.allocated += is_own ? 0 : event.change;
  inherited.reserved = std::min(inherited.reserved, total.reserved);
  if (!is_own && !device.is_used()) {
    return;
  }
  // A block may have been cut from an inherited segment.
  const std::int64_t allocated = total.allocated - inherited.allocated;
  const Level own{
      allocated, std::max(allocated, total.reserved - inherited.reserved)};
  if (event.refused > 0) {
    ++device.refusals;
    device.largest_demand =
        std::max(device.largest_demand, event.allocated + event.refused);
  }
  if (event.change < 0 && device.at_peak) {
    std::copy_n(
        device.held.begin(), file_->last_site + 1, device.held_at_peak.begin());
    device.at_peak = false;
  }
  if (is_own) {
    device.held.at(event.site - first_site_) += event.change;
  }
  device.at_peak = device.at_peak || own.allocated > device.peak.allocated;
  device.peak.raise_to(own);
  device.need.raise_to(total);
  device.timeline.add(own, microseconds);
}

std::vector<DeviceSummary> Ledger::summarise() const {
  std::vector<DeviceSummary> summaries;
  for (int index = 0; index < kDevices; ++index) {
    const DeviceRecord& device = file_->devices[index];
    if (!device.is_used()) {
      continue;
    }
    DeviceSummary& summary = summaries.emplace_back(
        DeviceSummary{
            index,
            device.peak.allocated,
            device.peak.reserved,
            device.refusals,
            device.largest_demand,
            device.need,
            {},
            {}});
    const Timeline& timeline = device.timeline;
    for (std::size_t slot = 0; slot < timeline.used; ++slot) {
      const Level level = timeline.highest.at(slot);
      summary.timeline.push_back(
          {static_cast<double>(slot << timeline.doublings) / 1e6,
           level.allocated, level.reserved});
    }
    const auto& held = device.at_peak ? device.held : device.held_at_peak;
    for (std::uint32_t site = 0; site <= file_->last_site; ++site) {
      if (held.at(site) > 0) {
        summary.held_at_peak[file_->names[site].data()] += held[site];
      }
    }
  }
  return summaries;
}

}  // namespace uncuda::report
