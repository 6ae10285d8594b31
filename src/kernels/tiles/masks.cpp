// Turns a mask that compares indices into a span of an axis.
#include <uncuda/kernels/tiles.h>

#include <algorithm>

namespace uncuda::tiles {
namespace {

I64 wrapped(U64 number, I64 bits) {
  return static_cast<I64>(number << (64 - bits)) >> (64 - bits);
}

I64 value_at(Line line, I64 place) {
  return wrapped(line.base + (static_cast<U64>(line.step) * place), line.bits);
}

bool wraps_within(Line line, I64 size) {
  I64 last = 0;
  return __builtin_mul_overflow(
             wrapped(line.step, line.bits), size - 1, &last) ||
         __builtin_add_overflow(value_at(line, 0), last, &last) ||
         last != wrapped(last, line.bits);
}

template <typename Holds>
void mask_each(Access& access, I64 axis, const Holds& holds, U8* spare) {
  I64 inner = 1;
  I64 size = 1;
  for (I64 at = 0; at < access.rank; ++at) {
    size *= access.axes[at].size;
    inner *= at > axis ? access.axes[at].size : 1;
  }
  for (I64 at = 0; at < size; ++at) {
    const bool was_in = access.mask == nullptr || access.mask[at] != 0;
    spare[at] = was_in && holds(at / inner % access.axes[axis].size) ? 1 : 0;
  }
  access.mask = spare;
}

}  // namespace

void keep_in_order(
    Access& access, I64 axis, Line low, Line high, bool may_be_equal,
    U8* spare) {
  Axis& it = access.axes[axis];
  const auto holds = [&](I64 place) {
    return may_be_equal ? value_at(low, place) <= value_at(high, place)
                        : value_at(low, place) < value_at(high, place);
  };
  if (wraps_within(low, it.size) || wraps_within(high, it.size)) {
    mask_each(access, axis, holds, spare);
    return;
  }
  // Two straight lines cross at most once. This finds the first place after
  // that.
  const bool holds_first = holds(0);
  I64 change = it.size;
  if (holds(it.size - 1) != holds_first) {
    change = 1;
    for (I64 stride = it.size / 2; stride != 0; stride /= 2) {
      change += holds(change + stride - 1) == holds_first ? stride : 0;
    }
  }
  if (holds_first) {
    it.end = std::min(it.end, change);
  } else {
    it.begin = std::max(it.begin, change);
  }
}

}  // namespace uncuda::tiles
