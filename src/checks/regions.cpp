#include "checks/regions.h"

namespace uncuda::checks {
namespace {

// Memory that is held back is cold when it is next used, so this is little.
constexpr std::size_t kMostKeptBytes = std::size_t{16} << 20;
constexpr std::size_t kMostKept = 256;
// Further before a block there may be the host's own data.
constexpr std::size_t kMarginBefore = 240;

}  // namespace

Region* Regions::add(const Allocation& allocation) {
  Region made{allocation};
  auto at = by_begin_.lower_bound(made.begin());
  if (at != by_begin_.begin() && std::prev(at)->second.end() > made.begin()) {
    --at;
  }
  for (; at != by_begin_.end() && at->first < made.end();
       at = by_begin_.erase(at)) {
    if (Region& old = at->second;
        old.owners != 0 && old.start == made.start && old.bytes == made.bytes) {
      ++old.owners;
      return nullptr;
    }
    recent_at(at->first) = nullptr;
  }
  const std::uintptr_t begin = made.begin();
  return recent_at(begin) =
             &by_begin_.emplace_hint(at, begin, std::move(made))->second;
}

Region* Regions::find(std::uintptr_t address, std::size_t slack) {
  if (Region* recent = recent_at(address);
      recent != nullptr && recent->begin() == address && recent->bytes != 0) {
    return recent;
  }
  const auto after = by_begin_.upper_bound(address);
  Region* nearest = nullptr;
  if (after != by_begin_.end() &&
      after->first - address <= std::min(slack, kMarginBefore)) {
    nearest = &after->second;
    slack = after->first - address;
  }
  if (after != by_begin_.begin() &&
      address < std::prev(after)->second.end() + slack) {
    nearest = &std::prev(after)->second;
    recent_at(nearest->begin()) = nearest;
  }
  return nearest;
}

void Regions::forget(std::uintptr_t begin) {
  recent_at(begin) = nullptr;
  by_begin_.erase(begin);
}

std::vector<Keeper> Regions::retire(Region& region, Keeper keeper) {
  if (keeper.release == nullptr) {
    forget(region.begin());
    return {};
  }
  region.pending = {};
  kept_.push_back({region.begin(), region.bytes, keeper});
  kept_bytes_ += region.bytes;
  std::vector<Keeper> released;
  // The latest stays, however large it is.
  for (; kept_.size() > (kept_bytes_ > kMostKeptBytes ? 1 : kMostKept);
       kept_.pop_front()) {
    forget(kept_.front().begin);
    kept_bytes_ -= kept_.front().bytes;
    released.push_back(kept_.front().keeper);
  }
  return released;
}

Regions& regions() {
  static auto* const all = new Regions;
  return *all;
}

}  // namespace uncuda::checks
