#include "checks/stream_order.h"

#include <algorithm>

namespace uncuda::checks {
namespace {

// A block that is used in more parts than this forgets the oldest.
constexpr std::size_t kMostPending = 32;

void join(
    std::vector<std::uint64_t>& to, const std::vector<std::uint64_t>& from) {
  to.resize(std::max(to.size(), from.size()));
  for (std::size_t at = 0; at < from.size(); ++at) {
    to[at] = std::max(to[at], from[at]);
  }
}

std::string side_of(const Pending& use) {
  const auto [device, id, is_blocking] = use.work.stream;
  // The runtime's own handles differ only in their low bits.
  const std::string stream =
      id == 0 ? "the default stream"
              : "stream " + std::to_string(static_cast<std::uint32_t>(id));
  return use.work.name + std::string(use.writes ? " writes" : " reads") +
         (device < 0 ? " on the host"
                     : " in " + stream + " of cuda:" + std::to_string(device)) +
         at_lines(use.work.lines);
}

Finding race_between(const Pending& earlier, const Pending& later) {
  Finding finding{
      "stream-race",
      "two streams use the same memory, and neither waits",
      {"Earlier, " + side_of(earlier), "Then " + side_of(later)},
      "make the later stream wait, by wait_stream or an event; call wait() on "
      "an asynchronous collective; give a kernel the current stream",
      std::string(earlier.work.lines) + '\n' + later.work.lines};
  if (*later.work.lines == 0) {
    finding.identity.append(earlier.work.name).append(later.work.name);
  }
  if (later.work.stream.device < 0) {
    finding.kind = "early-host-access";
    finding.summary = "the host uses memory that a copy may still be using";
    finding.fix =
        "synchronise the stream, or an event after the copy, before the host "
        "uses it; or leave out non_blocking=True";
  } else if (earlier.is_inherited) {
    finding.kind = "reuse";
    finding.summary =
        "a new tensor has the memory of a freed one that another stream may "
        "still be using";
    finding.fix =
        "call record_stream on a tensor that is used outside the stream that "
        "made it, and let a stream wait for that one before it first uses it";
  }
  return finding;
}

}  // namespace

std::size_t StreamOrder::timeline_of(Stream stream) {
  if (stream.device < 0) {
    return 0;
  }
  const auto [entry, is_new] =
      numbers_.try_emplace({stream.device, stream.id}, timelines_.size());
  if (is_new) {
    timelines_.push_back({stream, Clock(entry->second + 1)});
  }
  Timeline& own = timelines_[entry->second];
  join(own.clock, timelines_[0].clock);
  for (const Timeline& other : timelines_) {
    if (other.stream.device == stream.device &&
        (stream.id == 0 ? other.stream.is_blocking
                        : own.stream.is_blocking && other.stream.id == 0)) {
      join(own.clock, other.clock);
    }
  }
  return entry->second;
}

bool StreamOrder::has_ended(
    const Pending& use, std::size_t for_timeline) const {
  const Clock& clock = timelines_[for_timeline].clock;
  return use.timeline < clock.size() && use.tick <= clock[use.timeline];
}

void StreamOrder::issue(const Work& work) {
  work_ = work;
  working_ = timeline_of(work.stream);
  if (working_ != 0) {
    ++timelines_[working_].clock[working_];
  }
}

void StreamOrder::use(
    Region& region, const Footprint& bytes, bool writes,
    std::vector<Finding>& found) {
  Timeline& timeline = timelines_[working_];
  const Pending now{
      bytes, work_, writes, working_,
      working_ == 0 ? 0 : timeline.clock[working_]};
  std::erase_if(region.pending, [&](const Pending& earlier) {
    if (has_ended(earlier, working_)) {
      return has_ended(earlier, 0) ||
             ((writes || !earlier.writes) && bytes.covers(earlier.bytes));
    }
    const bool races = (writes || (earlier.writes && !earlier.is_inherited)) &&
                       bytes.overlaps(earlier.bytes);
    if (races) {
      found.push_back(race_between(earlier, now));
    }
    // So that one mistake is not told again for each later use.
    return races;
  });
  if (working_ == 0) {
    return;
  }
  if (region.pending.size() >= kMostPending) {
    region.pending.erase(region.pending.begin());
  }
  region.pending.push_back(now);
  timeline.copying_until =
      region.is_on_host ? now.tick : timeline.copying_until;
}

void StreamOrder::vacate(const Region& region) {
  if (region.card_address == 0 || region.is_lent) {
    return;
  }
  std::vector<Pending> latest;
  for (auto use = region.pending.rbegin(); use != region.pending.rend();
       ++use) {
    if (!has_ended(*use, 0) &&
        std::ranges::count(latest, use->timeline, &Pending::timeline) == 0) {
      latest.push_back(*use);
    }
  }
  if (!latest.empty()) {
    vacancies_[{region.device, region.card_address}] = {
        region.card_address + region.bytes, std::move(latest)};
  }
}

void StreamOrder::occupy(Region& region) {
  const std::uint64_t begin = region.card_address;
  const std::uint64_t end = begin + region.bytes;
  if (begin == 0) {
    return;
  }
  // A new block starts where a free one does, so none begins before it.
  auto at = vacancies_.lower_bound({region.device, begin});
  while (at != vacancies_.end() &&
         at->first < CardAddress{region.device, end}) {
    auto vacancy = vacancies_.extract(at++);
    const Footprint bytes(
        region.begin() + (vacancy.key().second - begin),
        region.begin() + (std::min(end, vacancy.mapped().end) - begin), true);
    for (Pending use : vacancy.mapped().pending) {
      use.bytes = bytes;
      use.is_inherited = true;
      region.pending.push_back(use);
    }
    // The allocator rounds a block up to this.
    constexpr std::uint64_t kRounding = 512;
    vacancy.key().second = (end + kRounding - 1) / kRounding * kRounding;
    if (vacancy.key().second < vacancy.mapped().end) {
      vacancies_.insert(std::move(vacancy));
      return;
    }
  }
}

void StreamOrder::record(const void* event, Stream stream) {
  events_[event] = timelines_[timeline_of(stream)].clock;
}

void StreamOrder::follow(Stream waiter, const Clock& clock) {
  const std::size_t number = timeline_of(waiter);
  join(timelines_[number].clock, clock);
  if (number == 0) {
    std::erase_if(vacancies_, [this](const auto& vacancy) {
      return std::ranges::all_of(
          vacancy.second.pending,
          [this](const Pending& use) { return has_ended(use, 0); });
    });
  }
}

void StreamOrder::wait(Stream waiter, const void* event) {
  if (const auto found = events_.find(event); found != events_.end()) {
    follow(waiter, found->second);
  }
}

void StreamOrder::wait(Stream waiter, Stream stream) {
  // A copy, since the waiter may be new, and move the others.
  const Clock clock = timelines_[timeline_of(stream)].clock;
  follow(waiter, clock);
}

void StreamOrder::wait_for_device(int device) {
  Clock all;
  for (const Timeline& timeline : timelines_) {
    if (device < 0 || timeline.stream.device == device) {
      join(all, timeline.clock);
    }
  }
  follow(kHost, all);
}

bool StreamOrder::is_copying() const {
  const Clock& known = timelines_[0].clock;
  for (std::size_t at = 1; at < timelines_.size(); ++at) {
    if (timelines_[at].copying_until > (at < known.size() ? known[at] : 0)) {
      return true;
    }
  }
  return false;
}

}  // namespace uncuda::checks
