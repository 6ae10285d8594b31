// How a column-major matrix is stored, and the device memory that holds it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "probe/cublas/abi.h"

namespace uncuda::probe::cublas {

struct Shape {
  int rows;
  int columns;
  int stride;
  int type;

  // The elements from the first to the last.
  std::size_t extent() const {
    return static_cast<std::size_t>(stride) * (columns - 1) + rows;
  }

  bool operator==(const Shape&) const = default;
};

struct Region {
  // The device address. It keeps the memory alive if we allocated that.
  std::shared_ptr<void> memory;
  // Unknown for an address that the user gave.
  std::optional<std::size_t> bytes;
};

Region borrow(abi::Address address);

// These throw std::invalid_argument, with the argument's `name`.
Shape checked_shape(
    const std::string& name, std::int64_t rows, std::int64_t columns,
    std::int64_t stride, int type);
bool transposes(const std::string& name, int operation);
void require_room(
    const std::string& name, const Region& region, const Shape& shape);

}  // namespace uncuda::probe::cublas
