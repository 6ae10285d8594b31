#include "kernels/lowering/homes.h"

#include <algorithm>

namespace uncuda::lowering {
namespace {

// In stretches that a value lives through: for all together, and for one.
constexpr std::size_t kLongKernel = 600;
constexpr std::size_t kLongLife = 12;

}  // namespace

Homes::Homes(Builder& code, const Plan& plan) : plan_(plan) {
  Values all;
  std::map<Value, std::size_t> lives;
  std::size_t total = 0;
  for (const Stretch& stretch : plan.stretches) {
    for (Value value : plan.in_frame(stretch.live_in)) {
      ++total;
      if (lives[value]++ == 0) {
        all.push_back(value);
      }
    }
  }
  for (Value value : all) {
    if (total > kLongKernel && lives[value] > kLongLife) {
      in_array_.insert(value);
    }
  }
  if (!in_array_.empty()) {
    array = laundered(
        code, BuildAlloca(code, ArrayType(integer(64), in_array_.size()), ""));
  }
  for (Value value : all) {
    places_[value] =
        in_array_.contains(value)
            ? code.offset(array, array_words++ * sizeof(std::uint64_t))
            : BuildAlloca(code, TypeOf(value), "");
  }
}

Values Homes::loose(const Values& live) const {
  Values values = plan_.in_frame(live);
  std::erase_if(values, [this](Value it) { return in_array_.contains(it); });
  return values;
}

}  // namespace uncuda::lowering
