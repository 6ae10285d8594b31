// Writes the function that runs a kernel's gangs.
#pragma once

#include "kernels/engine/compiled.h"
#include "kernels/lowering/plan.h"

namespace uncuda::lowering {

struct GangFunction {
  Value function;
  // An array of `kernels::WaitSite`.
  Value sites;
  std::uint32_t frame_bytes;
  std::uint32_t slot_bytes;
};

GangFunction write_gang_function(const Plan& plan, const std::string& name);

// A constant with the bytes of these structures, which have no padding.
template <typename Item>
Value constant_table(Module module, const std::vector<Item>& items) {
  return private_constant(
      module, constant_bytes(items.data(), items.size() * sizeof(Item)));
}

}  // namespace uncuda::lowering
