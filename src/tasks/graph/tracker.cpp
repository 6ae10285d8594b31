#include "tasks/graph/tracker.h"

#include <stdexcept>

namespace uncuda::tasks {
namespace {

// Up to here repeats are dropped at once, and beyond by sorting.
constexpr std::size_t kShortList = 8;

std::uintptr_t start_of(Access access) {
  return reinterpret_cast<std::uintptr_t>(access.data);
}

}  // namespace

inline Tracker::Cached& Tracker::cached(std::uintptr_t start) {
  return cache_
      [(std::uint64_t{start} * 0x9E3779B97F4A7C15) >> (64 - kCacheBits)];
}

inline void Tracker::need(TaskId id) {
  if (id == current_ || past.is_settled(id)) {
    return;
  }
  if (needed_.size() <= kShortList) {
    for (const TaskId known : needed_) {
      if (known == id) {
        return;
      }
    }
  }
  needed_.push_back(id);
}

inline void Tracker::need_conflicts(const Segment& segment, bool is_write) {
  // Readers have waited for the writer themselves.
  if (!is_write || segment.readers.empty()) {
    need(segment.writer);
    return;
  }
  for (const TaskId reader : segment.readers) {
    need(reader);
  }
}

inline void Tracker::use(Segment& segment, bool is_write) {
  need_conflicts(segment, is_write);
  auto& readers = segment.readers;
  if (is_write) {
    segment.writer = current_;
    readers.clear();
  } else if (readers.empty() || readers.back() != current_) {
    if (readers.size() == readers.capacity()) {
      std::erase_if(readers, [&](TaskId id) { return past.is_settled(id); });
      readers.reserve(std::max<std::size_t>(2 * readers.size(), 4));
    }
    readers.push_back(current_);
  }
}

Tracker::Position Tracker::first_ending_after(std::uintptr_t address) {
  if (finger_ != segments_.end() && finger_->second.end <= address) {
    const auto next = finger_ == std::prev(segments_.end())
                          ? segments_.end()
                          : std::next(finger_);
    if (next == segments_.end() || address < next->second.end) {
      return next;
    }
  }
  const auto above = segments_.upper_bound(address);
  if (above != segments_.begin() && address < std::prev(above)->second.end) {
    return std::prev(above);
  }
  return above;
}

Tracker::Position Tracker::insert(
    Position before, std::uintptr_t start, std::uintptr_t end) {
  if (spare_.empty()) {
    return segments_.emplace_hint(before, start, Segment{end});
  }
  auto node = std::move(spare_.back());
  spare_.pop_back();
  node.key() = start;
  node.mapped().end = end;
  node.mapped().writer = 0;
  node.mapped().readers.clear();
  return segments_.insert(before, std::move(node));
}

// Returns the upper part.
Tracker::Position Tracker::split(Position position, std::uintptr_t address) {
  Segment& lower = position->second;
  const auto upper = insert(std::next(position), address, lower.end);
  upper->second = lower;
  lower.end = address;
  return upper;
}

void Tracker::use_range(
    std::uintptr_t start, std::uintptr_t end, bool is_write) {
  auto position = first_ending_after(start);
  if (position != segments_.end() && position->first < start) {
    position = split(position, start);
  }
  Position first = segments_.end();
  for (std::uintptr_t at = start;; ++position) {
    if (position == segments_.end() || at < position->first) {
      const bool is_last = position == segments_.end();
      position =
          insert(position, at, is_last ? end : std::min(end, position->first));
    } else if (end < position->second.end) {
      split(position, end);
    }
    use(position->second, is_write);
    first = at == start ? position : first;
    at = position->second.end;
    if (at == end) {
      break;
    }
  }
  // After a write the bytes have one history again.
  while (is_write && first->second.end != end) {
    const auto next = std::next(first);
    first->second.end = next->second.end;
    cached(next->first) = {};
    spare_.push_back(segments_.extract(next));
  }
  finger_ = is_write ? first : position;
  cached(start) = {start, &first->second};
}

void Tracker::forget_settled() {
  for (auto position = segments_.begin(); position != segments_.end();) {
    const Segment& segment = position->second;
    const auto current = position++;
    if (past.is_settled(
            segment.readers.empty() ? segment.writer
                                    : segment.readers.back())) {
      spare_.push_back(segments_.extract(current));
    }
  }
  cache_.fill({});
  finger_ = segments_.end();
  size_to_forget_at_ = std::max(2 * segments_.size(), kLeastToForget);
}

inline std::span<const TaskId> Tracker::needed() {
  if (needed_.size() > kShortList) {
    std::ranges::sort(needed_, std::greater());
    needed_.erase(std::ranges::unique(needed_).begin(), needed_.end());
  }
  return needed_;
}

std::span<const TaskId> Tracker::infer(
    TaskId id, std::span<const Access> accesses,
    std::span<const TaskId> after) {
  current_ = id;
  needed_.clear();
  for (const TaskId earlier : after) {
    if (earlier >= id) {
      throw std::invalid_argument("a task can only wait for an earlier one");
    }
    need(earlier);
  }
  for (const Access& access : accesses) {
    if (start_of(access) + access.size < start_of(access)) {
      throw std::invalid_argument("an access runs past the end of memory");
    }
  }
  for (const Access& access : accesses) {
    const std::uintptr_t start = start_of(access);
    const std::uintptr_t end = start + access.size;
    const Cached& hit = cached(start);
    if (hit.start == start && hit.segment != nullptr &&
        hit.segment->end == end) {
      use(*hit.segment, access.is_write);
    } else if (start != end) {
      if (segments_.size() >= size_to_forget_at_) {
        forget_settled();
      }
      use_range(start, end, access.is_write);
    }
  }
  return needed();
}

std::span<const TaskId> Tracker::conflicts(Access access) {
  current_ = 0;
  needed_.clear();
  for (auto position = first_ending_after(start_of(access));
       access.size != 0 && position != segments_.end() &&
       position->first < start_of(access) + access.size;
       ++position) {
    need_conflicts(position->second, access.is_write);
  }
  return needed();
}

}  // namespace uncuda::tasks
