#include "kernels/lowering/slots.h"

#include <algorithm>

#include "kernels/engine/compiled.h"

namespace uncuda::lowering {
namespace {

// Keeps the slots' first elements in different sets of the cache.
constexpr std::uint32_t kStagger = 5 * 64;

// Those that would need no copying, if they were in the same slot.
Values kin_of(Value value) {
  Values kin = opcode(value) == kPhi ? operands(value) : Values{};
  for (Value user : users(value)) {
    if (opcode(user) == kPhi) {
      kin.push_back(user);
    }
  }
  return kin;
}

}  // namespace

Type stored_type(Value value) {
  return bits_of(TypeOf(value)) == 1 ? integer(8) : TypeOf(value);
}

Slots::Slots(const Plan& plan) {
  Values stored;
  std::map<Value, std::vector<const Stretch*>> lives_after;
  for (const Stretch& stretch : plan.stretches) {
    for (Value value : stretch.live_out) {
      if (plan.shapes[value].varies() &&
          lives_after[value].emplace_back(&stretch) == lives_after[value][0]) {
        stored.push_back(value);
      }
    }
  }
  Layout layout = GetModuleDataLayout(GetGlobalParent(plan.function));
  std::map<std::uint32_t, std::set<const Stretch*>> taken_after;
  std::map<std::size_t, std::vector<std::uint32_t>> by_size;
  for (Value value : stored) {
    const auto& life = lives_after[value];
    const std::size_t size = ABISizeOfType(layout, stored_type(value));
    std::vector<std::uint32_t> choices;
    for (Value other : kin_of(value)) {
      if (offsets_.contains(other)) {
        choices.push_back(offsets_[other]);
      }
    }
    std::ranges::copy(by_size[size], std::back_inserter(choices));
    const auto free = std::ranges::find_if(choices, [&](std::uint32_t slot) {
      return std::ranges::none_of(life, [&](const Stretch* stretch) {
        return taken_after[slot].contains(stretch);
      });
    });
    const std::uint32_t slot = free != choices.end() ? *free : bytes_;
    if (slot == bytes_) {
      by_size[size].push_back(slot);
      bytes_ += (size * kernels::kMaxBlockThreads) + kStagger;
    }
    offsets_[value] = slot;
    taken_after[slot].insert(life.begin(), life.end());
  }
}

std::uint32_t Slots::operator[](Value value) const {
  const auto found = offsets_.find(value);
  return found == offsets_.end() ? kernels::kNoSlot : found->second;
}

}  // namespace uncuda::lowering
