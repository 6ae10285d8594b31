#include "checks/shadow.h"

#include <sys/mman.h>

#include <bit>
#include <map>
#include <new>

#include "checks/modes.h"

namespace uncuda::checks {
namespace {

constexpr std::size_t kLeastCells = 512;
// A page fault costs far more than an access, so mappings are kept.
constexpr std::size_t kMostSpareCells = std::size_t{1} << 27;

struct Spares {
  std::multimap<std::size_t, Cell*> by_capacity;
  std::size_t cells = 0;
};
Spares* const spares = new Spares;

constexpr std::size_t mapped_bytes(std::size_t capacity) {
  return capacity * Shadow::kLayers * sizeof(Cell);
}

}  // namespace

// The odd part keeps the layers in different sets of the cache.
Shadow::Shadow(std::size_t bytes)
    : capacity_(std::bit_ceil(std::max((bytes + 3) / 4, kLeastCells)) + 72) {
  const auto lock = lock_checks();
  if (const auto spare = spares->by_capacity.extract(capacity_)) {
    spares->cells -= capacity_;
    cells_ = spare.mapped();
    return;
  }
  void* mapped = mmap(
      nullptr, mapped_bytes(capacity_), PROT_READ | PROT_WRITE,
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) {
    throw std::bad_alloc();
  }
  cells_ = static_cast<Cell*>(mapped);
}

Shadow::~Shadow() {
  const auto lock = lock_checks();
  if (spares->cells + capacity_ > kMostSpareCells) {
    munmap(cells_, mapped_bytes(capacity_));
  } else {
    spares->cells += capacity_;
    spares->by_capacity.emplace(capacity_, cells_);
  }
}

}  // namespace uncuda::checks
