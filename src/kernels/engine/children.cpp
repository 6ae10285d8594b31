#include "kernels/engine/children.h"

#include <uncuda/kernels/runtime_state.h>

#include <utility>

namespace uncuda::kernels {
namespace {

struct Waiting {
  std::function<void()> work;
  unsigned depth;
};

// Set while this thread runs children. The last is the next.
thread_local std::vector<Waiting>* waiting_children = nullptr;
thread_local unsigned running_depth = 0;

}  // namespace

Children*& Children::current() {
  thread_local Children* children = nullptr;
  return children;
}

Children::Children() : depth_(running_depth) {}

void Children::add(std::function<void()> work, bool is_for_tail) {
  const std::scoped_lock lock(mutex_);
  if (depth_ >= kDeepest && !is_for_tail) {
    too_deep_in_ = too_deep_in_.value_or(blockIdx);
  }
  (is_for_tail ? for_tail_ : ordinary_).push_back(std::move(work));
}

int& Children::last_error() {
  const std::scoped_lock lock(mutex_);
  return errors_[{
      blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y,
      threadIdx.z}];
}

void Children::run() {
  if (ordinary_.empty() && for_tail_.empty()) {
    return;
  }
  std::vector<Waiting> own;
  std::vector<Waiting>& waiting =
      waiting_children != nullptr ? *waiting_children : own;
  while (!for_tail_.empty()) {
    waiting.push_back({std::move(for_tail_.back()), depth_});
    for_tail_.pop_back();
  }
  while (!ordinary_.empty()) {
    waiting.push_back({std::move(ordinary_.back()), depth_ + 1});
    ordinary_.pop_back();
  }
  if (waiting_children != nullptr) {
    return;
  }
  waiting_children = &own;
  while (!own.empty() && pending_fault() == 0) {
    const Waiting next = std::move(own.back());
    own.pop_back();
    running_depth = next.depth;
    next.work();
  }
  waiting_children = nullptr;
  running_depth = 0;
}

}  // namespace uncuda::kernels
