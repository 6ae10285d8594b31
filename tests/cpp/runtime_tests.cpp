#include <doctest/doctest.h>
#include <uncuda/tasks/runtime.h>

#include <array>
#include <chrono>
#include <future>
#include <random>
#include <thread>

namespace {

using namespace uncuda::tasks;
using Memory = std::array<unsigned char, 96>;

// Mixes what it reads into what it writes, so that any wrong order shows.
struct Step {
  struct Range {
    std::size_t start;
    std::size_t size;
    bool is_write;
  };

  void operator()(Memory& memory) const {
    if (fails) {
      throw std::runtime_error(std::to_string(salt));
    }
    unsigned hash = salt;
    for (const Range& range : ranges) {
      for (unsigned char& byte :
           std::span(memory).subspan(range.start, range.size)) {
        hash = (hash * 31) + byte + (hash >> 7);
        if (range.is_write) {
          byte = static_cast<unsigned char>(hash);
        }
      }
    }
  }

  bool conflicts_with(const Step& other) const {
    for (const Range& a : ranges) {
      for (const Range& b : other.ranges) {
        if ((a.is_write || b.is_write) &&
            std::max(a.start, b.start) <
                std::min(a.start + a.size, b.start + b.size)) {
          return true;
        }
      }
    }
    return false;
  }

  std::vector<Range> ranges;
  unsigned salt = 0;
  bool fails = false;
};

std::vector<Step> random_steps(std::mt19937& random) {
  std::vector<Step> steps(1 + (random() % 60));
  const std::size_t grain = std::size_t{1} << (random() % 4);
  const unsigned reads_per_write = 1 + (random() % 8);
  for (unsigned number = 0; Step& step : steps) {
    step.salt = number++;
    for (auto count = random() % 4; count > 0; --count) {
      step.ranges.push_back(
          {random() % 64 / grain * grain, random() % 4 * grain,
           random() % (reads_per_write + 1) == 0});
    }
  }
  return steps;
}

void submit_all(const std::vector<Step>& steps, Memory& memory, Submitter& to) {
  for (const Step& step : steps) {
    std::vector<Access> accesses;
    accesses.reserve(step.ranges.size());
    for (const auto& [start, size, is_write] : step.ranges) {
      accesses.push_back({&memory[start], size, is_write});
    }
    to.submit(accesses, [&] {
      if (step.salt % 7 == 0) {
        std::this_thread::yield();
      }
      step(memory);
    });
  }
}

// Skips what depends on a failure, and returns the first one's message.
std::string run_serially(const std::vector<Step>& steps, Memory& memory) {
  std::vector<const Step*> failed;
  for (const Step& step : steps) {
    const auto conflicts = [&](const Step* other) {
      return step.conflicts_with(*other);
    };
    if (step.fails || std::ranges::any_of(failed, conflicts)) {
      failed.push_back(&step);
    } else {
      step(memory);
    }
  }
  return failed.empty() ? "" : std::to_string(failed[0]->salt);
}

template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

}  // namespace

TEST_CASE("random graphs match serial execution, with failures and replays") {
  std::mt19937 random(1);
  for (const auto& [threads, window] :
       {std::pair(1U, 8U), {2U, 1U}, {2U, 16384U}, {3U, 4U}, {4U, 32U}}) {
    Runtime runtime({threads, window});
    Memory actual{};
    Memory expected{};
    for (int round = 0; round < 200; ++round) {
      auto steps = random_steps(random);
      for (int faults = round % 3; faults > 0; --faults) {
        steps[random() % steps.size()].fails = true;
      }
      Graph graph;
      submit_all(steps, actual, graph);
      const std::string inferred = error_of([&] {
        submit_all(steps, actual, runtime);
        runtime.drain();
      });
      REQUIRE(inferred == run_serially(steps, expected));
      REQUIRE(actual == expected);
      const std::string replayed = error_of([&] { runtime.replay(graph); });
      REQUIRE(replayed == run_serially(steps, expected));
      REQUIRE(actual == expected);
    }
  }
}

TEST_CASE("history that is forgotten was not needed") {
  Runtime runtime({.threads = 2, .window = 4096});
  std::vector<int> cells(20000);
  int factor = 1;
  for (int pass = 0; pass < 3; ++pass) {
    for (int& cell : cells) {
      runtime.submit(
          {reads(factor), writes(cell)}, [&] { cell = (cell * 10) + factor; });
    }
    runtime.submit({writes(factor)}, [&] { ++factor; });
  }
  runtime.drain();
  CHECK(std::ranges::count(cells, 123) == 20000);
}

TEST_CASE("tasks start while the submitter is away, and readers run together") {
  Runtime runtime({.threads = 3});
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  const int shared = 0;
  std::promise<void> second;
  std::promise<void> both;
  runtime.submit({reads(shared)}, [&] {
    second.get_future().wait();
    both.set_value();
  });
  runtime.submit({reads(shared)}, [&] { second.set_value(); });
  CHECK(
      both.get_future().wait_for(std::chrono::minutes(1)) ==
      std::future_status::ready);
}

TEST_CASE("a deferred task holds its dependents until it is finished") {
  for (const unsigned threads : {1U, 2U}) {
    Runtime runtime({threads});
    int value = 0;
    std::promise<TaskId> started;
    runtime.submit_deferred(
        {writes(value)}, [&](TaskId id) { started.set_value(id); });
    runtime.submit({writes(value)}, [&] { value *= 2; });
    const std::jthread elsewhere([&] {
      const TaskId id = started.get_future().get();
      value = 21;
      runtime.finish(id);
    });
    CHECK(runtime.wait_for(reads(value)));
    CHECK(value == 42);
  }
}

TEST_CASE("blocks each run once, between their neighbours in the graph") {
  Runtime runtime({3});
  std::array<int, 100> cells{};
  runtime.submit({writes(cells)}, [&] { cells.fill(1); });
  runtime.submit_blocks(
      {writes(cells)}, cells.size(), 3, [&](std::size_t at) { ++cells[at]; });
  std::ptrdiff_t twos = 0;
  CHECK(runtime.wait(runtime.submit(
      {reads(cells)}, [&] { twos = std::ranges::count(cells, 2); })));
  CHECK(twos == 100);
}

TEST_CASE(
    "an interruption ends a wait, and cancelling releases what tasks hold") {
  Runtime runtime({1, 16, [] { throw std::runtime_error("interrupted"); }});
  const auto held = std::make_shared<int>(0);
  const TaskId stuck = runtime.submit_deferred({writes(*held)}, [](TaskId) {});
  runtime.submit({writes(*held)}, [held] { *held = 1; });
  CHECK(error_of([&] { runtime.drain(); }) == "interrupted");
  runtime.cancel();
  runtime.finish(stuck);
  runtime.drain();
  CHECK(*held == 0);
  CHECK(held.use_count() == 1);
  CHECK_THROWS_AS(runtime.submit({}, [] {}, {99}), std::invalid_argument);
}

TEST_CASE("a replay whose waits are all short can be interrupted") {
  constexpr int kTasks = 2000;
  const auto interrupt = [] { throw std::runtime_error("interrupted"); };
  Runtime runtime({1, 8, interrupt});
  Graph graph;
  int ran = 0;
  for (int task = 0; task < kTasks; ++task) {
    graph.submit({writes(ran)}, [&] {
      ++ran;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
  }
  CHECK_THROWS_WITH(runtime.replay(graph), "interrupted");
  CHECK(ran < kTasks / 2);
}
