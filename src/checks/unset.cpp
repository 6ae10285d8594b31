#include "checks/unset.h"

#include <algorithm>
#include <cstring>

namespace uncuda::checks {
namespace {

template <typename Piece>
void count_run(const char* first, std::size_t bytes, UnsetCount& count) {
  constexpr auto kPattern = static_cast<Piece>(0x7FF57FF57FF57FF5);
  std::size_t unset = 0;
  for (std::size_t at = 0; at < bytes / sizeof(Piece); ++at) {
    Piece piece;
    std::memcpy(&piece, first + (at * sizeof piece), sizeof piece);
    unset += piece == kPattern ? 1 : 0;
  }
  count.unset += unset;
  count.all += bytes / sizeof(Piece);
}

void count_into(const Elements& elements, UnsetCount& count) {
  const auto* first = static_cast<const char*>(elements.first);
  if (const Footprint bytes(elements); bytes.is_dense()) {
    const std::size_t each = elements.bytes_each;
    const auto in_pieces = each >= 8 ? count_run<std::uint64_t>
                           : each == 2 && elements.are_floats
                               ? count_run<std::uint16_t>
                               : count_run<std::uint32_t>;
    in_pieces(first, bytes.end() - bytes.begin(), count);
    return;
  }
  Elements part = elements;
  --part.rank;
  ++part.sizes;
  ++part.strides;
  const std::int64_t turns = *elements.strides == 0 ? 1 : *elements.sizes;
  for (std::int64_t at = 0; at < turns; ++at) {
    part.first = first + (at * *elements.strides * elements.bytes_each);
    count_into(part, count);
  }
}

}  // namespace

void fill_unset(void* start, std::size_t bytes) {
  std::fill_n(static_cast<std::uint16_t*>(start), bytes / 2, kUnsetHalf);
}

UnsetCount count_unset(const Elements& elements) {
  UnsetCount count;
  count_into(elements, count);
  return count;
}

Finding unset_finding(
    std::string reading, const char* made_at, std::string identity) {
  Finding finding{
      "unwritten",
      "memory is read that was never written",
      {std::move(reading)},
      "write all of it first, or make it with torch.zeros or cudaMemset",
      std::move(identity)};
  if (const std::string place = at_lines(made_at); !place.empty()) {
    finding.sides.push_back("It was allocated" + place.substr(1));
  }
  return finding;
}

}  // namespace uncuda::checks
