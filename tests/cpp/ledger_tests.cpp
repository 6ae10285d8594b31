#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "report/ledger.h"

namespace {

using uncuda::report::Ledger;
using uncuda::report::Role;
using uncuda::report::Share;
using uncuda::sim::BlockId;
using Shares = std::vector<Share>;

// A ledger in a scratch file, with the allocator's side of its events.
struct RecordedCard {
  explicit RecordedCard(const RecordedCard* parent = nullptr)
      : path(
            std::filesystem::temp_directory_path() /
            ("uncuda-ledger-" + std::to_string(getpid()) +
             (parent != nullptr ? "-fork" : ""))),
        ledger(path, parent != nullptr ? &parent->ledger : nullptr) {
    if (parent != nullptr) {
      sizes = parent->sizes;
      event = parent->event;
    }
  }
  ~RecordedCard() {
    unlink(path.c_str());
  }

  void allocate(
      BlockId block, std::int64_t bytes, uncuda::sim::Origin from = {}) {
    event.origin = from;
    change(block, sizes[block] = bytes);
  }
  void release(BlockId block) {
    change(block, -sizes.at(block));
  }
  void change(BlockId block, std::int64_t bytes) {
    event.block = block;
    event.change = bytes;
    event.allocated += bytes;
    event.reserved = std::max(event.reserved, event.allocated);
    ledger.record(event, microseconds);
  }
  uncuda::report::DeviceSummary read() const {
    return Ledger(path).summarise().at(0);
  }

  std::string path;
  Ledger ledger;
  std::map<BlockId, std::int64_t> sizes;
  uncuda::sim::MemoryEvent event{.device = 1};
  std::int64_t microseconds = 0;
};

std::vector<double> times_of(
    const std::vector<uncuda::report::Sample>& samples, std::int64_t level) {
  std::vector<double> times;
  for (const auto& sample : samples) {
    if (sample.allocated == level) {
      times.push_back(sample.at);
    }
  }
  return times;
}

}  // namespace

TEST_CASE("a reader sees what each line held at the peak") {
  RecordedCard card;
  const auto first = card.ledger.site("a.py:1");
  const auto second = card.ledger.site("a.py:2");
  card.allocate(1, 100, {first, Role::kWeights});
  card.allocate(2, 50, {second});
  card.release(1);
  card.allocate(1, 60, {second});
  card.event.refused = 900;
  card.change(0, 0);

  const auto device = card.read();
  CHECK(device.index == 1);
  CHECK(device.peak.allocated == 150);
  CHECK(device.largest_demand == 1010);
  CHECK(
      device.held_at_peak ==
      Shares{{"a.py:1", Role::kWeights, 100}, {"a.py:2", Role::kOther, 50}});
}

TEST_CASE("a role that is learnt late changes the peak only if it was there") {
  RecordedCard card;
  card.allocate(1, 100);
  card.allocate(2, 50);
  card.allocate(3, 7);
  card.release(2);
  card.allocate(2, 20);
  CHECK(card.ledger.unexplained().first == 107);
  card.ledger.relabel(1, Role::kOptimizerState);
  card.ledger.relabel(2, Role::kGradients);
  card.ledger.relabel(99, Role::kWeights);
  card.event.is_autograds = true;
  card.release(3);
  CHECK(
      card.read().held_at_peak == Shares{
                                      {"", Role::kOther, 50},
                                      {"", Role::kOptimizerState, 100},
                                      {"", Role::kActivations, 7}});
}

TEST_CASE("long charts stay bounded and keep a brief spike") {
  RecordedCard card;
  card.allocate(1, 1);
  for (std::int64_t step = 1; step <= 10'000; ++step) {
    card.microseconds = step * 10'000;
    card.allocate(2, step == 2'500 ? 8 : 2, {0, Role::kActivations});
    card.release(2);
    card.ledger.end_step();
  }
  const auto device = card.read();
  CHECK(device.steps == 10'000);
  CHECK(device.peak_step == 2'500);
  CHECK(device.by_time.size() <= Ledger::kSamples);
  CHECK(device.by_step.size() <= Ledger::kSamples + 1);
  CHECK(times_of(device.by_step, 1) == std::vector{0.0});
  const auto seconds = times_of(device.by_time, 9);
  const auto steps = times_of(device.by_step, 9);
  REQUIRE((seconds.size() == 1 && steps.size() == 1));
  CHECK(seconds[0] == doctest::Approx(25).epsilon(0.01));
  CHECK(steps[0] == doctest::Approx(2'500).epsilon(0.01));
}

TEST_CASE("sites past the limit are lumped together") {
  RecordedCard card;
  std::uint32_t last = card.ledger.site(std::string(2000, 'x'));
  while (last != 0 && last < Ledger::kSites - 1) {
    last = card.ledger.site("x");
  }
  CHECK(last == Ledger::kSites - 1);
  CHECK(card.ledger.site("one more") == 0);
}

TEST_CASE("a fork's ledger leaves out what it inherited") {
  RecordedCard parent;
  parent.event.reserved = 2000;
  parent.allocate(1, 900, {parent.ledger.site("a.py:1")});
  parent.allocate(2, 100);

  RecordedCard fork(&parent);
  fork.release(2);
  CHECK(fork.ledger.summarise().empty());

  fork.allocate(3, 50, {fork.ledger.site("a.py:2")});
  fork.release(1);
  fork.event.reserved = 2500;
  fork.allocate(1, 20);
  const auto device = fork.read();
  CHECK(device.peak.allocated == 70);
  CHECK(device.peak.reserved == 500);
  CHECK(device.need.allocated == 950);
  CHECK(
      device.held_at_peak ==
      Shares{{"", Role::kOther, 20}, {"a.py:2", Role::kOther, 50}});
}
