#include <doctest/doctest.h>
#include <uncuda/tasks/dist_worker.h>

#include <atomic>
#include <random>
#include <stdexcept>
#include <thread>

#include "tasks/host/mailbox.h"

namespace {

using namespace uncuda::tasks;
using Memory = std::array<unsigned char, 96>;

ContinuousTensor bytes(const void* data, std::uint32_t size) {
  return {reinterpret_cast<std::uintptr_t>(data), {size}, 1, DataType::UINT8};
}

std::span<unsigned char> contents(const ContinuousTensor& tensor) {
  return {reinterpret_cast<unsigned char*>(tensor.data), tensor.nbytes()};
}

// Mixes tensor 0 into tensor 1, so that any wrong order shows.
void mix(std::uint64_t salt, const TaskArgs& args, const ChipCallConfig&) {
  for (const unsigned char byte : contents(args.tensor(0))) {
    salt = salt * 31 + byte;
  }
  const bool overwrites = args.scalar(0) != 0;
  for (unsigned char& byte : contents(args.tensor(1))) {
    salt = salt * 33 + (overwrites ? 1 : byte);
    byte = static_cast<unsigned char>(salt >> 3);
  }
}

TaskArgs mixing(ContinuousTensor from, ContinuousTensor to, TensorArgType tag) {
  TaskArgs args;
  args.add_tensor(from);
  args.add_tensor(to, tag);
  args.add_scalar(tag == TensorArgType::INOUT ? 0 : 1);
  return args;
}

// Submits a random graph over `memory`, or without `orch` runs it in order.
void random_graph(unsigned seed, Memory& memory, DistOrchestrator* orch) {
  std::mt19937 random(seed);
  const auto range = [&](std::size_t from, std::size_t to) {
    const std::size_t start = from + random() % (to - from);
    return bytes(
        &memory[start], 1 + random() % std::min<std::size_t>(to - start, 24));
  };
  const auto step = [&](std::initializer_list<TaskArgs*> members) {
    const std::uint64_t salt = random();
    const auto type = static_cast<WorkerType>(salt % 2);
    if (orch != nullptr) {
      orch->submit_group(type, salt, members);
      return;
    }
    for (const TaskArgs* args : members) {
      mix(salt, *args, {});
    }
  };
  constexpr std::array kTags{
      TensorArgType::INOUT, TensorArgType::OUTPUT,
      TensorArgType::OUTPUT_EXISTING};
  for (int count = 0; count < 12; ++count) {
    const TensorArgType tag = kTags[random() % kTags.size()];
    const auto kind = random() % 4;
    if (kind == 0) {
      TaskArgs low = mixing(range(0, 48), range(0, 48), tag);
      TaskArgs high = mixing(range(48, 96), range(48, 96), tag);
      step({&low, &high});
    } else if (kind == 1) {
      std::array<unsigned char, 8> scratch{};
      const auto storage = bytes(orch != nullptr ? nullptr : scratch.data(), 8);
      TaskArgs first = mixing(range(0, 96), storage, TensorArgType::OUTPUT);
      if (orch != nullptr) {
        orch->scope_begin();
      }
      step({&first});
      TaskArgs second = mixing(first.tensor(1), range(0, 96), tag);
      step({&second});
      if (orch != nullptr) {
        orch->scope_end();
      }
    } else {
      TaskArgs args = mixing(range(0, 96), range(0, 96), tag);
      step({&args});
    }
  }
}

void start(DistWorker& worker, const TaskFunction& run) {
  for (const auto type : {WorkerType::SUB, WorkerType::NEXT_LEVEL}) {
    worker.add_worker(type, {run});
    worker.add_worker(type, {run});
  }
  worker.init();
}

}  // namespace

TEST_CASE("a DistWorker matches serial execution, with room for two buffers") {
  DistWorker worker(3, 2048);
  start(worker, mix);
  DistOrchestrator& orch = worker.get_orchestrator();
  for (unsigned seed = 0; seed < 600; ++seed) {
    Memory expected{};
    Memory actual{};
    random_graph(seed, expected, nullptr);
    orch.run([&] { random_graph(seed, actual, &orch); });
    CAPTURE(seed);
    REQUIRE(actual == expected);
  }
}

TEST_CASE("a DistWorker's replays match serial execution") {
  DistWorker worker(3, 1 << 16);
  start(worker, mix);
  DistOrchestrator& orch = worker.get_orchestrator();
  for (unsigned seed = 0; seed < 200; ++seed) {
    Memory expected{};
    Memory actual{};
    const auto graph = orch.capture([&] { random_graph(seed, actual, &orch); });
    for (int round = 0; round < 3; ++round) {
      CAPTURE(seed);
      REQUIRE(actual == expected);
      random_graph(seed, expected, nullptr);
      orch.replay(graph);
    }
    REQUIRE(actual == expected);
  }
}

TEST_CASE("a DistWorker's failed task cancels its dependents, and no others") {
  std::atomic<std::uint64_t> ran = 0;
  DistWorker worker(3, 1024);
  start(worker, [&](std::uint64_t bit, const TaskArgs&, const ChipCallConfig&) {
    ran |= bit;
    if (bit == 1) {
      throw std::logic_error("no good");
    }
  });
  DistOrchestrator& orch = worker.get_orchestrator();
  Memory memory{};
  for (const auto& [bit, at] : {std::pair(1, 0), {2, 4}, {4, 40}}) {
    TaskArgs args;
    args.add_tensor(bytes(&memory[at], 8), TensorArgType::INOUT);
    orch.submit(WorkerType::SUB, bit, args);
  }
  CHECK_THROWS_WITH(orch.drain(), "task 0 failed: no good");
  CHECK(ran == 5);
  CHECK_NOTHROW(orch.drain());
}

TEST_CASE("a DistWorker's submitter drops the last copy of every owner") {
  std::atomic<int> dropped_here = 0;
  const auto drop = [&, submitter = std::this_thread::get_id()](void*) {
    dropped_here += std::this_thread::get_id() == submitter ? 1 : 0;
  };
  DistWorker worker(3, 1024);
  start(worker, [](auto, const TaskArgs& args, const auto&) {
    if (!args.owners()[0]) {
      throw std::logic_error("the task got no owner");
    }
  });
  DistOrchestrator& orch = worker.get_orchestrator();
  Memory memory{};
  for (int count = 0; count < 1000; ++count) {
    TaskArgs args;
    args.add_tensor(bytes(&memory, 8), TensorArgType::INPUT, {&memory, drop});
    orch.submit(WorkerType::SUB, 0, args);
  }
  orch.drain();
  CHECK(dropped_here == 1000);
}

TEST_CASE("closing a DistWorker in mid-run ends it") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Memory memory{};
    DistWorker worker(3, 1 << 16);
    start(worker, mix);
    random_graph(seed, memory, &worker.get_orchestrator());
    worker.close();
    CHECK_THROWS_WITH(
        random_graph(seed, memory, &worker.get_orchestrator()),
        "the DistWorker is closed");
  }
}

TEST_CASE("a bell that rings for nothing still wakes its sleeper afterwards") {
  constexpr int kRounds = 20000;
  Bell bell;
  Bell answer;
  std::atomic<int> asked = 0;
  std::atomic<int> answered = 0;
  std::thread sleeper([&] {
    for (int round = 1; round <= kRounds; ++round) {
      for (auto seen = bell.rings(); asked < round; seen = bell.rings()) {
        bell.wait(seen);
      }
      answered = round;
      answer.ring();
    }
  });
  for (int round = 1; round <= kRounds; ++round) {
    for (int extra = 0; extra < round % 64; ++extra) {
      bell.ring();
    }
    asked = round;
    bell.ring();
    for (auto seen = answer.rings(); answered < round; seen = answer.rings()) {
      answer.wait(seen);
    }
  }
  sleeper.join();
  CHECK(answered == kRounds);
}
