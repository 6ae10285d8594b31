#include "report/ledger.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "platform/mapped_file.h"

namespace uncuda::report {
namespace {

constexpr std::size_t kNameSize = 1024;
constexpr std::size_t kRoles = static_cast<std::size_t>(Role::kWorkspace) + 1;
constexpr std::size_t kSamplesOfStep = 256;

// The set-up or one step, with a tick for each event.
struct Stretch {
  std::int64_t events;
  Timeline<kSamplesOfStep> timeline;

  void add(Level level) {
    timeline.add(level, events++);
  }
  // The next stretch begins where this one ends.
  void restart() {
    events = timeline.doublings = 0;
    timeline.used = 0;
  }
  void append_to(std::vector<Sample>& samples, std::int64_t step) const {
    for (std::size_t slot = 0; slot < timeline.used; ++slot) {
      const Level level = timeline.highest.at(slot);
      samples.push_back(
          {static_cast<double>(step) +
               static_cast<double>(slot) / static_cast<double>(timeline.used),
           level.allocated, level.reserved});
    }
  }
};

void append(
    std::vector<Sample>& samples, const Timeline<Ledger::kSamples>& timeline,
    double start, double ticks_per_unit) {
  for (std::size_t slot = 0; slot < timeline.used; ++slot) {
    const Level level = timeline.highest.at(slot);
    samples.push_back(
        {start +
             static_cast<double>(slot << timeline.doublings) / ticks_per_unit,
         level.allocated, level.reserved});
  }
}

// Bytes by site and role.
struct Holdings {
  std::array<std::array<std::int64_t, kRoles>, Ledger::kSites> bytes;

  std::int64_t& of(std::uint32_t site, Role role) {
    return bytes.at(site).at(static_cast<std::size_t>(role));
  }
};

struct DeviceRecord {
  void end_set_up() {
    set_up = current;
    current.restart();
    is_set_up = true;
  }

  // `steps` came before it.
  void end_step(std::int64_t steps) {
    if (!is_set_up) {
      end_set_up();
    }
    const auto& [doublings, used, now, highest] = current.timeline;
    for (std::size_t tick = 0; tick < kSamplesOfStep; ++tick) {
      // The timeline would carry the tick before into this one.
      ended_steps.now = {};
      ended_steps.add(
          used == 0 ? now : highest.at(tick * used / kSamplesOfStep),
          static_cast<std::int64_t>(steps * kSamplesOfStep + tick));
    }
    ended_steps.now = {};
    current.restart();
  }

  Level peak;
  Level need;
  std::int64_t allocations;
  std::int64_t allocations_at_peak;
  std::int64_t peak_step;
  std::int64_t refusals;
  std::int64_t largest_demand;
  std::int64_t steps_before_last_refusal;
  // While true, `held` is the state at the peak and `held_at_peak` is stale.
  bool at_peak;
  // The set-up ends with the first activation.
  bool is_set_up;
  Stretch set_up;
  Stretch current;
  Timeline<Ledger::kSamples> ended_steps;
  Timeline<Ledger::kSamples> by_time;
  Holdings held;
  Holdings held_at_peak;
};

}  // namespace

// All zeros is the empty state, and the file stays sparse.
struct Ledger::File {
  std::atomic<std::uint32_t> last_site;
  std::int64_t steps;
  // Asking each record would fill the file's holes with pages.
  std::array<bool, kDevices> has_events;
  std::array<std::array<char, kNameSize>, kSites> names;
  std::array<DeviceRecord, kDevices> devices;
};

Ledger::Ledger(const std::string& path, const Ledger* parent) {
  if (parent != nullptr) {
    inherited_ = latest_ = parent->latest_;
  }
  file_ = static_cast<File*>(platform::map_file(path, sizeof(File)));
}

Ledger::~Ledger() {
  platform::unmap_file(file_, sizeof(File));
}

std::uint32_t Ledger::site(const std::string& name) {
  const std::uint32_t next = file_->last_site + 1;
  if (next >= kSites) {
    return 0;
  }
  // The end of a long path says more than its start.
  const std::size_t length = std::min(name.size(), kNameSize - 1);
  name.copy(file_->names[next].data(), length, name.size() - length);
  file_->last_site = next;
  return next;
}

void Ledger::move(Block& block, Role role) {
  DeviceRecord& device = file_->devices[block.device];
  const auto move_in = [&](Holdings& holdings) {
    holdings.of(block.site, block.role) -= block.bytes;
    holdings.of(block.site, role) += block.bytes;
  };
  move_in(device.held);
  if (!device.at_peak && block.number <= device.allocations_at_peak) {
    move_in(device.held_at_peak);
  }
  block.role = role;
}

void Ledger::relabel(sim::BlockId id, Role role) {
  if (const auto found = blocks_.find(id); found != blocks_.end()) {
    move(found->second, role);
  }
}

Role Ledger::record(const sim::MemoryEvent& event, std::int64_t microseconds) {
  DeviceRecord& device = file_->devices.at(event.device);
  const Level total{event.allocated, event.reserved};
  latest_[event.device] = total;
  const auto released =
      event.change < 0 ? blocks_.find(event.block) : blocks_.end();
  const bool is_own =
      event.change > 0 || event.refused > 0 || released != blocks_.end();
  Level& inherited = inherited_[event.device];
  inherited.allocated += is_own ? 0 : event.change;
  inherited.reserved = std::min(inherited.reserved, total.reserved);
  if (!is_own && !file_->has_events[event.device]) {
    return Role::kOther;
  }
  file_->has_events[event.device] = true;
  // What autograd makes or lets go of belongs to the model's computation.
  const auto explained = [&](Role role) {
    return role == Role::kOther && event.is_autograds ? Role::kActivations
                                                      : role;
  };
  const Role role = explained(event.origin.role);
  if (event.refused > 0) {
    ++device.refusals;
    device.largest_demand =
        std::max(device.largest_demand, event.allocated + event.refused);
    device.steps_before_last_refusal = file_->steps;
  } else if (event.change > 0) {
    if (role == Role::kActivations && !device.is_set_up) {
      device.end_set_up();
    }
    const std::uint32_t site = event.origin.site;
    blocks_[event.block] = {
        event.change, ++device.allocations, event.device, site, role};
    device.held.of(site, role) += event.change;
  } else if (released != blocks_.end()) {
    Block& block = released->second;
    move(block, explained(block.role));
    if (std::exchange(device.at_peak, false)) {
      std::copy_n(
          device.held.bytes.begin(), file_->last_site + 1,
          device.held_at_peak.bytes.begin());
    }
    device.held.of(block.site, block.role) -= block.bytes;
    blocks_.erase(released);
  }
  // A block may have been cut from an inherited segment.
  const std::int64_t allocated = total.allocated - inherited.allocated;
  const Level own{
      allocated, std::max(allocated, total.reserved - inherited.reserved)};
  if (own.allocated > device.peak.allocated) {
    ++peaks_reached_;
    device.at_peak = true;
    device.allocations_at_peak = device.allocations;
    device.peak_step =
        device.is_set_up || file_->steps > 0 ? file_->steps + 1 : 0;
  }
  device.peak.raise_to(own);
  device.need.raise_to(total);
  device.by_time.add(own, microseconds);
  device.current.add(own);
  return role;
}

void Ledger::end_step() {
  for (int index = 0; index < kDevices; ++index) {
    if (file_->has_events[index]) {
      file_->devices[index].end_step(file_->steps);
    }
  }
  ++file_->steps;
}

std::pair<std::int64_t, std::int64_t> Ledger::unexplained() const {
  std::int64_t bytes = 0;
  std::int64_t all = 0;
  for (const auto& [id, block] : blocks_) {
    if (block.number <= file_->devices[block.device].allocations_at_peak) {
      bytes += block.role == Role::kOther ? block.bytes : 0;
      all += block.bytes;
    }
  }
  return {bytes, all};
}

std::vector<DeviceSummary> Ledger::summarise() const {
  std::vector<DeviceSummary> summaries;
  for (int index = 0; index < kDevices; ++index) {
    if (!file_->has_events[index]) {
      continue;
    }
    const DeviceRecord& device = file_->devices[index];
    DeviceSummary& summary = summaries.emplace_back(
        DeviceSummary{
            index,
            device.peak,
            device.need,
            file_->steps,
            device.peak_step,
            device.refusals,
            device.largest_demand,
            device.steps_before_last_refusal,
            {},
            {},
            {}});
    append(summary.by_time, device.by_time, 0, 1e6);
    device.set_up.append_to(summary.by_step, 0);
    append(summary.by_step, device.ended_steps, 1, kSamplesOfStep);
    device.current.append_to(
        summary.by_step,
        device.is_set_up || file_->steps > 0 ? file_->steps + 1 : 0);
    const auto& held = device.at_peak ? device.held : device.held_at_peak;
    for (std::uint32_t site = 0; site <= file_->last_site; ++site) {
      for (std::size_t role = 0; role < kRoles; ++role) {
        if (const std::int64_t bytes = held.bytes.at(site)[role]; bytes > 0) {
          summary.held_at_peak.push_back(
              {file_->names[site].data(), static_cast<Role>(role), bytes});
        }
      }
    }
  }
  return summaries;
}

}  // namespace uncuda::report
