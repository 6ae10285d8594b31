// A block's barriers for some of its threads.
#include <uncuda/kernels/instructions.h>

#include <array>

namespace uncuda::kernels {
namespace {

struct NamedBarriers {
  struct Barrier {
    unsigned arrived;
    unsigned phase;
  };

  // A block may end with arrivals that nothing has waited for.
  bool is_used;
  unsigned block_x;
  std::array<Barrier, 16> all;
};

thread_local NamedBarriers named_barriers{};

}  // namespace

unsigned arrive_at_barrier(
    unsigned block_x, unsigned barrier, unsigned arrivals, unsigned expected) {
  if (!named_barriers.is_used || named_barriers.block_x != block_x) {
    named_barriers = {true, block_x, {}};
  }
  auto& [arrived, phase] = named_barriers.all[barrier % 16];
  arrived += arrivals;
  if (arrived < expected) {
    return phase;
  }
  arrived = 0;
  return phase++;
}

unsigned phase_of_barrier(unsigned barrier) {
  return named_barriers.all[barrier % 16].phase;
}

void reset_barriers() {
  named_barriers.is_used = false;
}

}  // namespace uncuda::kernels
