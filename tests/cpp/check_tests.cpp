#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <set>

#include "checks/modes.h"
#include "kernels/engine/watching.h"

namespace check_tests {

namespace checks = uncuda::checks;
namespace kernels = uncuda::kernels;

struct View {
  explicit View(std::mt19937& random) : first(1000 + (2 * (random() % 40))) {
    for (std::size_t at = 0; at < sizes.size(); ++at) {
      sizes[at] = static_cast<std::int64_t>(1 + (random() % 3));
      strides[at] = static_cast<std::int64_t>(random() % 12);
    }
    std::set<std::uintptr_t> all{first, first + 1};
    for (std::size_t at = 0; at < sizes.size(); ++at) {
      for (const std::uintptr_t byte : std::set(all)) {
        for (std::int64_t step = 1; step < sizes[at]; ++step) {
          all.insert(byte + (2 * step * strides[at]));
        }
      }
    }
    bytes = std::move(all);
  }

  checks::Footprint footprint() const {
    return checks::Footprint(
        {checks::memory_at(first), 2, sizes.size(), sizes.data(),
         strides.data()});
  }

  std::uintptr_t first;
  std::array<std::int64_t, 4> sizes{}, strides{};
  std::set<std::uintptr_t> bytes;
};

TEST_CASE("footprints never overlap or cover wrongly, and mostly do rightly") {
  std::mt19937 random(1);
  int overlapping = 0;
  int found = 0;
  for (int round = 0; round < 1000; ++round) {
    const View one(random);
    const View other(random);
    const bool overlaps = std::ranges::any_of(
        one.bytes, [&](auto byte) { return other.bytes.contains(byte); });
    const bool is_found = one.footprint().overlaps(other.footprint());
    REQUIRE((overlaps || !is_found));
    REQUIRE(
        (std::ranges::includes(one.bytes, other.bytes) ||
         !one.footprint().covers(other.footprint())));
    overlapping += overlaps ? 1 : 0;
    found += is_found ? 1 : 0;
  }
  CHECK(2 * found > overlapping);
}

// Has some memory announced, while the checks are on.
struct Sanitized {
  Sanitized() {
    checks::events().configure(false, true, {});
    checks::events().allocated({cells.data(), bytes()});
  }
  Sanitized(const Sanitized&) = delete;
  Sanitized& operator=(const Sanitized&) = delete;
  ~Sanitized() {
    checks::events().freed(cells.data(), bytes(), {});
    checks::events().configure(false, false, {});
  }

  std::size_t bytes() const {
    return cells.size() * sizeof(int);
  }
  static std::string kind_found() {
    const std::string text = checks::uncuda_take_findings();
    return text.substr(0, text.find(':'));
  }

  std::vector<int> cells = std::vector<int>(1 << 17);
};

TEST_CASE_FIXTURE(Sanitized, "order passes from stream to stream") {
  checks::Events& events = checks::events();
  const auto write_in = [&](std::uintptr_t stream) {
    const checks::Use use{{cells.data(), bytes()}, true};
    events.used({{0, stream}, "fill", ""}, &use, 1);
  };
  const int event = 0;
  write_in(3);
  events.recorded(&event, {0, 3});
  events.waited_for_event({0, 4}, &event);
  events.waited_for_stream({0, 5}, {0, 4});
  write_in(5);
  CHECK(kind_found().empty());
  write_in(4);
  CHECK(kind_found() == "stream-race");
  events.waited_for_stream(checks::kHost, {0, 4});
  write_in(6);
  CHECK(kind_found().empty());
  events.forgot(&event);
}

extern "C" unsigned uncuda_watch_write_gang(
    checks::Watcher*, std::uint64_t site, std::uintptr_t address,
    std::uintptr_t origin, checks::Progress, const std::uint64_t* values,
    std::size_t count, std::int64_t stride);

TEST_CASE_FIXTURE(Sanitized, "threads of the host watch one launch together") {
  struct Call {
    kernels::WatchedLaunch watched;
    std::uintptr_t cells;
    unsigned count;
  };
  // Each thread writes a cell, and those beyond `count` begin again.
  const auto run = [](const void* closure, kernels::Block first,
                      unsigned blocks) {
    Call& call = **static_cast<Call* const*>(closure);
    checks::Watcher& watcher = call.watched.watcher();
    for (; blocks != 0; --blocks, ++first.index.x) {
      watcher.begin_block(first.index);
      const std::uintptr_t cell = (first.index.x * first.size.x) % call.count;
      static constexpr std::array<std::uint64_t, 256> kNoValues{};
      uncuda_watch_write_gang(
          &watcher, 4ULL << 32, call.cells + (4 * cell), 0, {0},
          kNoValues.data(), first.size.x, 4);
    }
  };
  const auto kind_with = [&](unsigned count) {
    static constexpr checks::Site kSite{
        checks::Site::kWrites | checks::Site::kIsGlobal, 4, 4, 0, "a.cu:1"};
    Call call{
        {"fill", {&kSite, 1, nullptr}, nullptr, dim3(256), 0},
        reinterpret_cast<std::uintptr_t>(cells.data()),
        count};
    Call* const closure = &call;
    CHECK(
        call.watched.run(
            {"fill", run, nullptr, static_cast<const void*>(&closure), nullptr,
             0},
            512) == 0);
    return kind_found();
  };
  CHECK(kind_with(1 << 17).empty());
  CHECK(kind_with(1 << 16) == "global-race");
}

}  // namespace check_tests
