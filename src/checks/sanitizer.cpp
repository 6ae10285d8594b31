// Hands each event to the checkers that it concerns.
#include "checks/sanitizer.h"

#include <utility>

#include "checks/modes.h"
#include "checks/stream_order.h"
#include "checks/unset.h"

namespace uncuda::checks {
namespace {

class Sanitizer final : public Events {
 public:
  void configure(bool strict, bool sanitizing, const Hooks& hooks) override {
    waited_for_device(-1);
    modes.hooks = hooks;
    modes.is_strict = strict;
    modes.sanitizes = sanitizing;
  }

  void allocated(const Allocation& allocation) override {
    const bool is_unset = allocation.is_unset && sanitizes() &&
                          allocation.bytes <= kMostUnsetBytes;
    // cudaMalloc holds a lock, under which it must not wait for the GIL.
    const char* lines =
        is_unset && allocation.card_address != 0 ? python_lines() : "";
    if (is_unset) {
      fill_unset(allocation.start, allocation.bytes);
    }
    const auto lock = lock_checks();
    if (Region* region = regions().add(allocation)) {
      region->is_unset = is_unset;
      region->made_at = lines;
      order_.occupy(*region);
    }
  }

  void freed(void* start, std::size_t bytes, Keeper keeper) override {
    auto lock = lock_checks();
    std::vector<Keeper> released;
    Region* region = regions().find(start);
    if (region != nullptr && region->start == start && region->bytes == bytes &&
        --region->owners == 0) {
      order_.vacate(*region);
      released = regions().retire(
          *region, sanitizes() ? std::exchange(keeper, {}) : Keeper{});
    }
    lock.unlock();
    if (keeper.release != nullptr) {
      keeper.release(keeper.owner);
    }
    for (const auto& [release, owner] : released) {
      release(owner);
    }
  }

  void lent(const void* start) override {
    const auto lock = lock_checks();
    if (Region* region = regions().find(start)) {
      region->is_lent = true;
    }
  }

  bool inspect(
      const Work& work, const Elements& elements, Purpose purpose) override {
    auto lock = lock_checks();
    Region* region = regions().find(elements.first);
    if (region == nullptr || !region->is_unset) {
      return false;
    }
    if (purpose == Purpose::kMoves) {
      return true;
    }
    const UnsetCount count =
        purpose == Purpose::kOverwrites ? UnsetCount{} : count_unset(elements);
    if (count.unset == 0) {
      region->is_unset =
          !Footprint(elements).covers({region->begin(), region->end(), true});
      return false;
    }
    const char* made_at = region->made_at;
    lock.unlock();
    if ((purpose == Purpose::kComputes ||
         (purpose == Purpose::kShows && count.unset == count.all)) &&
        (modes.hooks.is_stand_in == nullptr || !modes.hooks.is_stand_in())) {
      report(unset_finding(
          work.name + (" reads it" + at_lines(work.lines)), made_at,
          work.lines));
    }
    return false;
  }

  void inherit_unset(const void* address) override {
    const auto lock = lock_checks();
    if (Region* region = regions().find(address)) {
      region->is_unset = true;
    }
  }

  void converted(const Elements& from, const Elements& to) override {
    const UnsetCount count = count_unset(from);
    if (const Footprint bytes(to); count.unset == count.all && count.all != 0 &&
                                   bytes.is_dense() && bytes.begin() % 2 == 0) {
      fill_unset(const_cast<void*>(to.first), bytes.end() - bytes.begin());
    }
  }

  void used(const Work& work, const Use* uses, std::size_t count) override {
    touch(work, std::span(uses, count), [](const Use& use) {
      return Footprint(use.elements);
    });
  }

  template <typename Each, typename GetBytes>
  void touch(const Work& work, std::span<Each> all, const GetBytes& bytes_of) {
    std::vector<Finding> found;
    auto lock = lock_checks();
    order_.issue(work);
    for (const Each& each : all) {
      const Footprint bytes = bytes_of(each);
      Region* region = regions().find(bytes.begin());
      if (region != nullptr && bytes.begin() != bytes.end()) {
        order_.use(*region, bytes, each.writes, found);
      }
    }
    lock.unlock();
    for (const Finding& finding : found) {
      report(finding);
    }
  }

  void recorded(const void* event, Stream stream) override {
    const auto lock = lock_checks();
    order_.record(event, stream);
  }
  void forgot(const void* event) override {
    const auto lock = lock_checks();
    order_.forget(event);
  }
  void waited_for_event(Stream waiter, const void* event) override {
    const auto lock = lock_checks();
    order_.wait(waiter, event);
  }
  void waited_for_stream(Stream waiter, Stream stream) override {
    const auto lock = lock_checks();
    order_.wait(waiter, stream);
  }
  void waited_for_device(int device) override {
    const auto lock = lock_checks();
    order_.wait_for_device(device);
  }
  bool is_copying() override {
    const auto lock = lock_checks();
    return order_.is_copying();
  }

 private:
  StreamOrder order_;
};

Sanitizer& sanitizer() {
  static auto* const it = new Sanitizer;
  return *it;
}

}  // namespace

Events* uncuda_check_events() {
  return &sanitizer();
}

void note_touches(const Work& work, std::span<const Touch> touches) {
  sanitizer().touch(work, touches, [](const Touch& it) { return it.bytes; });
}

}  // namespace uncuda::checks
