#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <stdexcept>

#include "sim/allocator_model.h"

namespace {

using namespace uncuda::sim;
using ModelBlock = AllocatorModel::Block;

std::size_t reserved(const AllocatorModel& model) {
  return model.stats().reserved_bytes[0].current;
}

std::size_t allocated(const AllocatorModel& model) {
  return model.stats().allocated_bytes[0].current;
}

// No two free or two unmapped ranges are neighbours, and there are no gaps.
void check_segment_of(const ModelBlock* block) {
  while (block->previous != nullptr) {
    block = block->previous;
  }
  for (; block->next != nullptr; block = block->next) {
    REQUIRE(block->address + block->size == block->next->address);
    REQUIRE(block->pool == block->next->pool);
    REQUIRE(
        (block->state == ModelBlock::State::kUsed ||
         block->state != block->next->state));
  }
}

void run_random_program(const char* settings, unsigned seed) {
  constexpr std::size_t kLimit = 400 * kMiB;
  const auto config = AllocatorConfig::parse(settings);
  AllocatorModel model;
  model.configure(kLimit, config);
  std::mt19937 random(seed);
  std::vector<ModelBlock*> live;
  std::size_t total = 0;
  std::size_t peak = 0;
  for (int step = 0; step < 600; ++step) {
    if (random() % 40 == 0) {
      model.empty_cache();
    } else if (!live.empty() && random() % 100 < 42) {
      std::swap(live[random() % live.size()], live.back());
      total -= live.back()->size;
      model.free(live.back());
      live.pop_back();
    } else {
      const std::size_t size =
          1 + random() % (std::size_t{1} << (8 + random() % 20));
      ModelBlock* block =
          model.allocate(size, static_cast<std::int64_t>(random() % 2));
      if (block == nullptr) {
        REQUIRE(reserved(model) + config.round(size) + 40 * kMiB > kLimit);
        continue;
      }
      REQUIRE(block->size % 512 == 0);
      REQUIRE(block->size >= config.round(size));
      if (size <= kMiB || config.expandable_segments) {
        REQUIRE(block->size == config.round(size));
      } else if (config.round(size) < config.max_split_size) {
        REQUIRE(block->size <= config.round(size) + kMiB);
      }
      check_segment_of(block);
      live.push_back(block);
      total += block->size;
      peak = std::max(peak, total);
    }
    REQUIRE(allocated(model) == total);
    REQUIRE(total <= reserved(model));
    REQUIRE(reserved(model) <= kLimit);
    REQUIRE(reserved(model) % (2 * kMiB) == 0);
  }
  CHECK(model.stats().allocated_bytes[0].peak == peak);
  std::ranges::sort(live, {}, &ModelBlock::address);
  CHECK(
      std::ranges::adjacent_find(
          live, [](const ModelBlock* a, const ModelBlock* b) {
            return a->address + a->size > b->address;
          }) == live.end());
  for (ModelBlock* block : live) {
    model.free(block);
  }
  model.empty_cache();
  CHECK(reserved(model) == 0);
  CHECK(model.stats().inactive_split_bytes[0].current == 0);
}

}  // namespace

TEST_CASE("a first request reserves the segment that PyTorch would") {
  struct Row {
    std::size_t request;
    std::size_t allocated;
    std::size_t reserved;
  };
  for (const Row row :
       {Row{1, 512, 2 * kMiB}, Row{kMiB, kMiB, 2 * kMiB},
        Row{kMiB + 1, kMiB + 512, 20 * kMiB},
        Row{10 * kMiB - 512, 10 * kMiB - 512, 20 * kMiB},
        Row{10 * kMiB, 10 * kMiB, 10 * kMiB},
        Row{10 * kMiB + 1, 10 * kMiB + 512, 12 * kMiB},
        Row{11 * kMiB, 12 * kMiB, 12 * kMiB}}) {
    AllocatorModel model;
    model.allocate(row.request, 0);
    CHECK(allocated(model) == row.allocated);
    CHECK(reserved(model) == row.reserved);
  }
}

TEST_CASE("the smallest free block that fits is taken, within one stream") {
  AllocatorModel model;
  ModelBlock* larger = model.allocate(40 * kMiB, 0);
  ModelBlock* smaller = model.allocate(30 * kMiB, 0);
  const auto address = smaller->address;
  model.free(larger);
  model.free(smaller);
  CHECK(model.allocate(25 * kMiB, 0)->address == address);
  model.allocate(30 * kMiB, 1);
  CHECK(reserved(model) == 100 * kMiB);
}

TEST_CASE("the cache is released before a request is refused") {
  AllocatorModel model;
  model.configure(50 * kMiB, {});
  model.free(model.allocate(30 * kMiB, 0));
  CHECK(model.allocate(40 * kMiB, 0) != nullptr);
  CHECK(model.stats().retries == 1);
  CHECK(model.allocate(12 * kMiB, 0) == nullptr);
  CHECK(model.stats().out_of_memory == 1);
}

TEST_CASE("settings change rounding and splitting") {
  const auto listed = AllocatorConfig::parse(
      "backend:native, roundup_power2_divisions:[256:1,512:2,>:4]");
  CHECK(listed.round(600 * kMiB) == 768 * kMiB);
  CHECK(listed.round(1200 * kMiB) == 1280 * kMiB);
  CHECK(listed.round(1025) == 1536);

  AllocatorModel model;
  model.configure(kMiB << 10, AllocatorConfig::parse("max_split_size_mb:32"));
  model.free(model.allocate(64 * kMiB, 0));
  CHECK(model.allocate(12 * kMiB, 0)->size == 12 * kMiB);
  CHECK(model.allocate(50 * kMiB, 0)->size == 64 * kMiB);

  for (const char* bad :
       {"expandable_segments", "expandable_segments:1", "max_split_size_mb:4",
        "roundup_power2_divisions:3", "roundup_power2_divisions:[1:2"}) {
    CHECK_THROWS_AS(AllocatorConfig::parse(bad), std::invalid_argument);
  }
}

TEST_CASE("random programs keep the allocator's invariants") {
  for (const char* settings :
       {"", "expandable_segments:True", "max_split_size_mb:24",
        "roundup_power2_divisions:4", "large_segment_size_mb:32"}) {
    for (unsigned seed = 0; seed < 10; ++seed) {
      CAPTURE(settings);
      CAPTURE(seed);
      run_random_program(settings, seed);
    }
  }
}

TEST_CASE("a private pool keeps its memory while it has users") {
  const PoolId pool{0, 1};
  AllocatorModel model;
  model.private_pool(pool) = {.users = 1, .splits = false};
  model.free(model.allocate(40 * kMiB, 0, pool));
  model.free(model.allocate(30 * kMiB, 0));
  CHECK(reserved(model) == 70 * kMiB);
  model.empty_cache();
  CHECK(reserved(model) == 40 * kMiB);
  ModelBlock* whole = model.allocate(12 * kMiB, 0, pool);
  CHECK(whole->size == 40 * kMiB);
  model.free(whole);
  model.private_pool(pool).users = 0;
  model.empty_cache();
  CHECK(reserved(model) == 0);
}

TEST_CASE("only a segment that is followed is told of when it is released") {
  AllocatorModel model;
  const std::array blocks{
      model.allocate(1, 0), model.allocate(1, 0), model.allocate(1, 1)};
  const auto segment = AllocatorModel::follow_segment(*blocks[1]);
  CHECK(segment.address == blocks[0]->address);
  CHECK(segment.size == 2 * kMiB);
  for (ModelBlock* block : blocks) {
    model.empty_cache();
    model.free(block);
  }
  model.empty_cache();
  CHECK(model.take_released() == std::vector{segment.address});
  CHECK(model.take_released().empty());
}

TEST_CASE("settings that the model ignores are checked on request") {
  CHECK_NOTHROW(
      AllocatorConfig::check_ignored(
          "garbage_collection_threshold:0.5, pinned_num_register_threads:8,"
          "roundup_power2_divisions:[64:8,>:1],release_lock_on_cudamalloc:"
          "True"));
  for (const char* text :
       {"segments:True", "garbage_collection_threshold:1.2",
        "pinned_num_register_threads:256", "release_lock_on_cudamalloc:1"}) {
    CHECK_NOTHROW(AllocatorConfig::parse(text));
    CHECK_THROWS_AS(
        AllocatorConfig::check_ignored(text), std::invalid_argument);
  }
}

TEST_CASE("segments and history account for every byte") {
  for (const char* settings : {"", "expandable_segments:True"}) {
    AllocatorModel model;
    model.configure(kMiB << 10, AllocatorConfig::parse(settings));
    model.history().configure({.max_entries = 10000}, false);
    std::mt19937 random(settings[0]);
    std::vector<ModelBlock*> live(20);
    for (int step = 0; step < 500; ++step) {
      ModelBlock*& block = live[random() % live.size()];
      if (block != nullptr) {
        model.free(block);
      }
      block = model.allocate(1 + random() % (kMiB << step % 6), step % 2);
      if (step % 50 == 0) {
        model.empty_cache();
      }
    }

    std::size_t in_segments = 0;
    std::size_t in_blocks = 0;
    for (const auto& segment : model.segments()) {
      std::uint64_t address = segment.parts.front().address;
      for (const auto& part : segment.parts) {
        REQUIRE(part.address == address);
        address += part.size;
        in_segments += part.size;
        in_blocks += part.requested != 0 ? part.size : 0;
      }
    }
    CHECK(in_segments == reserved(model));
    CHECK(in_blocks == allocated(model));

    std::map<Action, std::size_t> total;
    for (const TraceEntry& entry : model.history().entries()) {
      total[entry.action] += entry.size;
    }
    CHECK(
        total[Action::kSegmentAlloc] + total[Action::kSegmentMap] ==
        total[Action::kSegmentFree] + total[Action::kSegmentUnmap] +
            reserved(model));
  }
}
