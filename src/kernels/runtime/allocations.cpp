#include "kernels/runtime/allocations.h"

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <string>

#include "checks/modes.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/card.h"

namespace uncuda::kernels {
namespace {

// A GPU carves allocations out of large pages, so a kernel that strays a little
// harms nothing there. The margin after is a block's worth of floats.
constexpr std::size_t kMarginBefore = 512;
constexpr std::size_t kMarginAfter = 4096;
constexpr std::size_t kRounding = 512;

struct Allocations {
  std::map<const void*, Allocation> by_start;
  std::map<int, std::size_t> used_on_card;
};

std::size_t rounded(std::size_t bytes) {
  return (bytes + kRounding - 1) / kRounding * kRounding;
}

bool is_on_card(Origin origin) {
  return origin == Origin::kDevice || origin == Origin::kGraph;
}

Allocation* remember(const Allocation& it) {
  if (checks::is_checking()) {
    checks::events().allocated(
        {it.start, it.bytes,
         it.origin == Origin::kPinned || it.origin == Origin::kRegistered,
         is_on_card(it.origin)});
  }
  return &lasting<Allocations>().by_start.emplace(it.start, it).first->second;
}

}  // namespace

CardHooks& card_hooks() {
  static CardHooks hooks{};
  return hooks;
}

Allocation* add_allocation(std::size_t bytes, Origin origin, int device) {
  std::size_t& used = lasting<Allocations>().used_on_card[device];
  const std::size_t counted = is_on_card(origin) ? rounded(bytes) : 0;
  const bool is_charged = counted != 0 && card_hooks().charge != nullptr;
  void* padded = nullptr;
  if (bytes > total_memory() ||
      (counted != 0 && !is_charged && used + counted > card_bytes()) ||
      posix_memalign(
          &padded, kRounding, kMarginBefore + rounded(bytes) + kMarginAfter) !=
          0) {
    return nullptr;
  }
  char* const start = static_cast<char*>(padded) + kMarginBefore;
  if (is_charged && !card_hooks().charge(
                        device, start, static_cast<std::ptrdiff_t>(counted))) {
    std::free(padded);
    return nullptr;
  }
  used += counted;
  return remember({start, bytes, origin, device, is_charged});
}

Allocation* add_registration(void* start, std::size_t bytes) {
  const auto& all = lasting<Allocations>().by_start;
  char* const first = static_cast<char*>(start);
  if (allocation_at(start) != nullptr ||
      all.lower_bound(first) != all.lower_bound(first + bytes)) {
    return nullptr;
  }
  return remember(
      {first, bytes, Origin::kRegistered, device_hooks().current()});
}

Allocation* allocation_at(const void* address) {
  auto& all = lasting<Allocations>().by_start;
  const auto after = all.upper_bound(address);
  if (after == all.begin()) {
    return nullptr;
  }
  Allocation& it = std::prev(after)->second;
  return address == it.start || address < it.start + it.bytes ? &it : nullptr;
}

void remove_allocation(const Allocation& allocation) {
  auto& all = lasting<Allocations>();
  char* const start = allocation.start;
  if (allocation.usage != nullptr) {
    allocation.usage->current -= allocation.bytes;
  }
  if (is_on_card(allocation.origin)) {
    all.used_on_card[allocation.device] -= rounded(allocation.bytes);
  }
  if (allocation.is_charged) {
    card_hooks().charge(
        allocation.device, start,
        -static_cast<std::ptrdiff_t>(rounded(allocation.bytes)));
  }
  const bool is_ours = allocation.origin != Origin::kRegistered;
  const std::size_t bytes = allocation.bytes;
  all.by_start.erase(start);
  checks::events().freed(
      start, bytes,
      is_ours ? checks::Keeper{std::free, start - kMarginBefore}
              : checks::Keeper{});
}

void release_device(int device) {
  auto& all = lasting<Allocations>().by_start;
  for (auto at = all.begin(); at != all.end();) {
    const Allocation& it = (at++)->second;
    if (it.origin == Origin::kDevice && it.device == device) {
      remove_allocation(it);
    }
  }
}

// Allocations come from the host, which may have less to give than the card.
// It is asked once, so that the answer moves only with the program's own use.
std::size_t free_on(int device) {
  if (card_hooks().free_bytes != nullptr) {
    return card_hooks().free_bytes(device);
  }
  const std::size_t used = lasting<Allocations>().used_on_card[device];
  static const std::size_t on_host = free_memory() + used;
  const std::size_t most = std::min(card_bytes(), on_host);
  return most - std::min(most, used);
}

void* allocate(std::size_t bytes) {
  const auto lock = lock_runtime();
  const Allocation* made =
      add_allocation(bytes, Origin::kDevice, device_hooks().current());
  return made == nullptr ? nullptr : made->start;
}

bool release(void* memory) {
  const auto lock = lock_runtime();
  const Allocation* found = allocation_at(memory);
  if (found == nullptr || found->start != memory ||
      found->origin == Origin::kRegistered || found->origin == Origin::kGraph) {
    return false;
  }
  remove_allocation(*found);
  return true;
}

std::size_t total_memory() {
  static const std::size_t bytes =
      static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
      static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

}  // namespace uncuda::kernels
