#include "checks/launch_watch.h"

#include <algorithm>
#include <cstring>

#include "checks/modes.h"
#include "checks/sanitizer.h"

namespace uncuda::checks {
namespace {

std::string in_brackets(unsigned x, unsigned y, unsigned z) {
  return "[" + std::to_string(x) + "," + std::to_string(y) + "," +
         std::to_string(z) + "]";
}

}  // namespace

LaunchWatch::Target::Target(const Region& region)
    : begin(region.begin()),
      end(region.end()),
      is_freed(region.owners == 0),
      may_be_unset(region.is_unset),
      made_at(region.made_at) {}

LaunchWatch::LaunchWatch(
    const Work& work, Sites sites, const void* arguments,
    std::optional<dim3> block_size, std::size_t shared_bytes)
    : work(work),
      sites(sites.all, sites.count),
      block_size(block_size),
      shared_bytes(shared_bytes) {
  if (sites.written != nullptr) {
    auto& pointers = written_.emplace();
    for (const std::int64_t* offset = sites.written; *offset >= 0; ++offset) {
      std::memcpy(
          &pointers.emplace_back(),
          static_cast<const char*>(arguments) + *offset,
          sizeof(std::uintptr_t));
    }
  }
  std::map<std::tuple<const char*, unsigned, unsigned>, unsigned> labels;
  for (const Site& site : this->sites) {
    const auto [label, is_first] = labels.try_emplace(
        {site.place, site.flags & (Site::kWrites | Site::kRelaxed), site.bytes},
        labels.size());
    label_of_site.push_back(label->second);
    if (is_first) {
      site_of_label.push_back(&site);
    }
  }
}

LaunchWatch::Target* LaunchWatch::target_at(
    std::uintptr_t address, std::size_t slack) {
  const std::scoped_lock own(mutex_);
  auto lock = lock_checks();
  const Region* region = regions().find(address, slack);
  if (region == nullptr) {
    return nullptr;
  }
  Target& target = targets_.try_emplace(region->begin(), *region).first->second;
  lock.unlock();
  if (!target.shadow && sanitizes()) {
    target.shadow.emplace(target.end - target.begin + 4);
  }
  return &target;
}

bool LaunchWatch::may_write(const Target& target) const {
  return !written_ ||
         std::ranges::any_of(*written_, [&](std::uintptr_t pointer) {
           return pointer >= target.begin && pointer < target.end;
         });
}

void LaunchWatch::widen(
    Target& target, bool writes, std::uintptr_t low, std::uintptr_t high) {
  const std::scoped_lock lock(mutex_);
  const int kind = writes ? 1 : 0;
  target.lowest[kind] = std::min(target.lowest[kind], low);
  target.highest[kind] = std::max(target.highest[kind], high);
}

std::string LaunchWatch::describe(const Access& access) const {
  const auto [site, block, rank] = access;
  std::string text = "Program ";
  if (const auto& size = block_size) {
    text = "Thread " +
           in_brackets(
               rank % size->x, rank / size->x % size->y,
               rank / size->x / size->y) +
           " of block ";
  }
  text += in_brackets(block.x, block.y, block.z);
  text += (site->flags & Site::kWrites) != 0 ? " writes" : " reads";
  if (site->bytes != 0) {
    text += " " + in_bytes(site->bytes);
  }
  text += (site->flags & Site::kRelaxed) != 0 ? " (atomic or volatile)" : "";
  return *site->place != 0 ? text + ", at " + site->place : text;
}

bool LaunchWatch::is_new(
    std::string_view kind, const Site& one, const Site& other) {
  const std::scoped_lock lock(mutex_);
  return known_.emplace(kind, one.place, other.place).second;
}

void LaunchWatch::add(Finding finding, const Site& one, const Site& other) {
  const std::string_view first = one.place;
  const std::string_view second = other.place;
  finding.identity =
      std::string(std::min(first, second)).append(std::max(first, second));
  finding.summary =
      "in the kernel " + std::string(work.name) + ", " + finding.summary;
  if (const std::string place = at_lines(work.lines); !place.empty()) {
    finding.sides.push_back("It was launched" + place.substr(1));
  }
  const std::scoped_lock lock(mutex_);
  findings_.push_back(std::move(finding));
}

void LaunchWatch::finish() {
  if (!sanitizes()) {
    return;
  }
  // A read that comes too early also finds nothing written.
  const bool has_race = std::ranges::any_of(
      findings_, [](const Finding& it) { return it.kind.ends_with("-race"); });
  for (const Finding& finding : findings_) {
    if (!has_race || finding.kind != "unwritten") {
      report(finding);
    }
  }
  std::vector<Touch> touches;
  for (const auto& [begin, target] : targets_) {
    for (const int kind : {0, 1}) {
      if (target.lowest[kind] < target.highest[kind]) {
        touches.push_back(
            {{target.lowest[kind], target.highest[kind], false}, kind == 1});
      }
    }
    if (has_read_unset && target.lowest[1] < target.highest[1]) {
      events().inherit_unset(memory_at(begin));
    }
    // Later launches are spared the search, and a value that looks unset.
    if (target.may_be_unset && target.lowest[1] == begin &&
        target.highest[1] == target.end && !target.is_freed) {
      events().inspect(
          work, {memory_at(begin), target.end - begin}, Purpose::kNone);
    }
  }
  note_touches(work, touches);
}

}  // namespace uncuda::checks
