// The bytes that one piece of work touches.
#pragma once

#include <uncuda/checks/events.h>

#include <array>

namespace uncuda::checks {

inline const void* memory_at(std::uintptr_t address) {
  return reinterpret_cast<const void*>(address);  // NOLINT(*-no-int-to-ptr)
}

class Footprint {
 public:
  explicit Footprint(const Elements& elements);
  // If it is not dense, only its first and last bytes are sure.
  Footprint(std::uintptr_t begin, std::uintptr_t end, bool is_dense);

  std::uintptr_t begin() const {
    return begin_;
  }
  std::uintptr_t end() const {
    return end_;
  }
  bool is_dense() const {
    return run_ == end_ - begin_;
  }

  // Both are never true wrongly. Two views that only cross, as a row and a
  // column do, are missed.
  bool overlaps(const Footprint& other) const;
  bool covers(const Footprint& other) const;

  bool operator==(const Footprint&) const = default;

 private:
  struct Axis {
    std::size_t stride;
    std::size_t size;
    bool operator==(const Axis&) const = default;
  };

  bool holds(std::uintptr_t byte) const;

  std::uintptr_t begin_;
  std::uintptr_t end_;
  // The neighbouring bytes at each place of the axes, or 0 if it is not known.
  std::size_t run_;
  // The widest stride comes first, and unused ones are 0.
  std::array<Axis, 3> axes_{};
};

}  // namespace uncuda::checks
