// Which heap a buffer comes from, and how long the submitter holds on to it.
#pragma once

#include <uncuda/tasks/dist_worker.h>

#include <deque>
#include <stdexcept>

#include "tasks/host/heaps.h"

namespace uncuda::tasks {

class Scopes {
 public:
  std::size_t depth() const {
    return starts_.size();
  }

  std::size_t heap() const {
    return std::min(std::max<std::size_t>(depth(), 1), kHeapCount) - 1;
  }

  void begin() {
    if (depth() == kMaxScopeDepth) {
      throw std::runtime_error(
          "scopes nest at most DIST_MAX_SCOPE_DEPTH (64) deep");
    }
    starts_.push_back(held_.size());
  }

  void end() {
    if (starts_.empty()) {
      throw std::runtime_error("scope_end without a matching scope_begin");
    }
    for (; held_.size() > starts_.back(); held_.pop_back()) {
      held_.back()->is_held = false;
    }
    starts_.pop_back();
  }

  void end_down_to(std::size_t outer) {
    while (depth() > outer) {
      end();
    }
  }

  // Outside any scope, it is held until the drain or until its heap is full.
  void hold(Heaps::Lease lease) {
    (starts_.empty() ? loose_ : held_).push_back(std::move(lease));
  }

  // Lets go of the oldest few that belong to no scope. False if there are none.
  bool release_some_loose() {
    if (loose_.empty()) {
      return false;
    }
    for (std::size_t count = loose_.size() / 8 + 1; count != 0; --count) {
      loose_.front()->is_held = false;
      loose_.pop_front();
    }
    return true;
  }

 private:
  std::deque<Heaps::Lease> held_;
  std::deque<Heaps::Lease> loose_;
  // Where each open scope's buffers start in `held_`.
  std::vector<std::size_t> starts_;
};

}  // namespace uncuda::tasks
