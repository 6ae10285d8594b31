#include "probe/cublas/shape.h"

#include <algorithm>

#include "probe/cublas/calls.h"

namespace uncuda::probe::cublas {
namespace {

// 0 for a type that we do not know.
std::size_t bits_of(int type) {
  struct Width {
    int type;
    std::size_t bits;
  };
#define UNCUDA_WIDTH(value, name, bits) Width{value, bits},
  static constexpr std::array kWidths{UNCUDA_CUBLAS_DATA_TYPES(UNCUDA_WIDTH)};
#undef UNCUDA_WIDTH
  const auto found = std::ranges::find(kWidths, type, &Width::type);
  return found == kWidths.end() ? 0 : found->bits;
}

}  // namespace

Region borrow(abi::Address address) {
  return {{reinterpret_cast<void*>(address), [](const void*) {}}, std::nullopt};
}

Shape checked_shape(
    const std::string& name, std::int64_t rows, std::int64_t columns,
    std::int64_t stride, int type) {
  require(
      bits_of(type) != 0,
      name +
          ".data_type must be one of the CUDA_R_ and CUDA_C_ constants, not " +
          std::to_string(type));
  const int height = within(name + ".rows", rows, 1);
  return {
      height, within(name + ".cols", columns, 1),
      within(name + ".ld", stride, height), type};
}

bool transposes(const std::string& name, int operation) {
  require(
      abi::kPlain <= operation && operation <= abi::kConjugateTransposed,
      name + " must be 0, 1 or 2");
  return operation != abi::kPlain;
}

void require_room(
    const std::string& name, const Region& region, const Shape& shape) {
  require(region.memory != nullptr, name + " is null");
  if (region.bytes) {
    const std::size_t room = *region.bytes * 8 / bits_of(shape.type);
    require(
        shape.extent() <= room, name + " has room for " + std::to_string(room) +
                                    " elements, but its matrix takes " +
                                    std::to_string(shape.extent()));
  }
}

}  // namespace uncuda::probe::cublas
