#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>

#include "report/ledger.h"

namespace {

using uncuda::report::Ledger;

struct ScratchFile {
  ~ScratchFile() {
    unlink(path.c_str());
  }
  std::string path = std::filesystem::temp_directory_path() /
                     ("uncuda-ledger-" + std::to_string(getpid()));
};

}  // namespace

TEST_CASE("a reader sees what each line held at the peak") {
  const ScratchFile file;
  Ledger ledger(file.path);
  const auto first = ledger.site("a.py:1");
  const auto second = ledger.site("a.py:2");
  CHECK(ledger.site("a.py:1") == first);
  ledger.record({1, first, 100, 0, 100, 200}, 0);
  ledger.record({1, second, 50, 0, 150, 200}, 1);
  ledger.record({1, first, -100, 0, 50, 200}, 2);
  ledger.record({1, second, 60, 0, 110, 300}, 3);
  ledger.record({1, second, 0, 900, 110, 300}, 4);

  const auto devices = Ledger(file.path).summarise();
  REQUIRE(devices.size() == 1);
  CHECK(devices[0].index == 1);
  CHECK(devices[0].peak_allocated == 150);
  CHECK(devices[0].peak_reserved == 300);
  CHECK(devices[0].largest_demand == 1010);
  CHECK(devices[0].held_at_peak.at("a.py:1") == 100);
  CHECK(devices[0].held_at_peak.at("a.py:2") == 50);
}

TEST_CASE("a long timeline stays bounded and keeps a brief spike") {
  const ScratchFile file;
  Ledger ledger(file.path);
  for (std::int64_t step = 0; step < 100'000; ++step) {
    ledger.record({0, 0, 0, 0, step == 25'000 ? 9 : 1, 9}, step * 1000);
  }
  const auto timeline = ledger.summarise().at(0).timeline;
  CHECK(timeline.size() <= Ledger::kSamples);
  std::vector<double> spikes;
  for (const auto& sample : timeline) {
    if (sample.allocated == 9) {
      spikes.push_back(sample.seconds);
    }
  }
  REQUIRE(spikes.size() == 1);
  CHECK(spikes[0] == doctest::Approx(25).epsilon(0.01));
}

TEST_CASE("sites past the limit are lumped together") {
  const ScratchFile file;
  Ledger ledger(file.path);
  for (std::uint32_t site = 1; site < Ledger::kSites; ++site) {
    REQUIRE(ledger.site(std::string(600, 'x') + std::to_string(site)) == site);
  }
  CHECK(ledger.site("one more") == 0);
}

TEST_CASE("a fork's ledger leaves out what it inherited") {
  const ScratchFile file;
  const ScratchFile forks_file{file.path + "-fork"};
  Ledger parent(file.path);
  const auto inherited = parent.site("a.py:1");
  parent.record({0, inherited, 900, 0, 900, 2000}, 0);
  parent.record({0, parent.unknown_site(), 100, 0, 1000, 2000}, 1);

  Ledger fork(forks_file.path, &parent);
  fork.record({0, parent.unknown_site(), -100, 0, 900, 2000}, 0);
  CHECK(fork.summarise().empty());

  const auto own = fork.site("a.py:2");
  fork.record({0, own, 50, 0, 950, 2000}, 1);
  fork.record({0, inherited, -900, 0, 50, 2000}, 2);
  fork.record({0, fork.unknown_site(), 20, 0, 70, 2500}, 3);
  const auto device = fork.summarise().at(0);
  CHECK(device.peak_allocated == 70);
  CHECK(device.peak_reserved == 500);
  CHECK(device.need.allocated == 950);
  CHECK(
      device.held_at_peak ==
      decltype(device.held_at_peak){{"", 20}, {"a.py:2", 50}});
}
