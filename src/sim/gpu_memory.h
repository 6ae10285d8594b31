// The memory of the modelled cards: what is charged to each, and what fits.
#pragma once

#include <c10/core/Device.h>

#include <cstddef>
#include <cstdint>

#include "sim/allocator_model.h"
#include "sim/memory_observer.h"

namespace uncuda::sim {

struct CardSpec {
  std::size_t capacity = 0;
  std::size_t blas_workspace = 0;
  // cuBLASLt's own, or 0 where it shares the above.
  std::size_t blas_lt_workspace = 0;
  bool keeps_workspaces = true;
  AllocatorConfig allocator;
};

// Holds memory on a card for its lifetime.
class Charge {
 public:
  Charge() = default;
  // Raises torch.OutOfMemoryError if it does not fit.
  Charge(c10::DeviceIndex device, std::size_t bytes);
  Charge(Charge&& other) noexcept;
  Charge& operator=(Charge&& other) noexcept;
  ~Charge();

 private:
  AllocatorModel::Block* block_ = nullptr;
  std::uint32_t site_ = 0;
  c10::DeviceIndex device_ = 0;
};

void configure_cards(const CardSpec& spec);
std::size_t card_capacity();
void set_memory_fraction(c10::DeviceIndex device, double fraction);
void set_memory_observer(const MemoryObserver* observer);

// Charges the workspaces that a matrix product takes on a real card.
void use_blas(c10::DeviceIndex device, bool with_bias);

MemoryStats memory_stats(c10::DeviceIndex device);
void reset_peaks(c10::DeviceIndex device);
void reset_totals(c10::DeviceIndex device);
void empty_cache();

}  // namespace uncuda::sim
