#include <doctest/doctest.h>

#include <atomic>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "sim/block_cache.h"

using uncuda::sim::BlockCache;

TEST_CASE("a freed block is reused for a request of about its size") {
  BlockCache cache;
  void* first = cache.allocate(1 << 20);
  CHECK(cache.release(first));
  CHECK_FALSE(cache.release(first));
  CHECK(cache.allocate((1 << 20) - 5000) == first);
  CHECK(cache.release(first));
  cache.clear();
  CHECK(cache.cached_bytes() == 0);
}

// Unmapping part of a page takes the whole page, with whatever else lives in
// it.
TEST_CASE("blocks share no page, even where pages have 64 KiB") {
  constexpr std::ptrdiff_t kLargePage = 1 << 16;
  BlockCache cache;
  auto* const range = static_cast<char*>(cache.allocate(8 << 20));
  cache.release(range);
  for (const std::size_t size : {(2 << 20) + 4096, 1, 300'000, 16'385}) {
    auto* const block = static_cast<char*>(cache.allocate(size));
    CHECK((block - range) % kLargePage == 0);
    CHECK(cache.cached_bytes() % kLargePage == 0);
  }
}

TEST_CASE("ever-growing requests do not pile up in the cache") {
  BlockCache cache;
  for (std::size_t size = 1 << 20; size < (1 << 26); size += size / 4) {
    cache.release(cache.allocate(size));
    CHECK(cache.cached_bytes() <= size + size / 4);
  }
}

TEST_CASE("threads never get the same block at once") {
  BlockCache cache;
  std::atomic<int> clashes = 0;
  {
    std::vector<std::jthread> threads(4);
    for (int id = 0; id < 4; ++id) {
      threads[id] = std::jthread([&, id] {
        std::mt19937 random(id);
        for (int round = 0; round < 2000; ++round) {
          auto* block =
              static_cast<int*>(cache.allocate(4096 * (1 + random() % 4)));
          *block = id;
          std::this_thread::yield();
          clashes += *block != id;
          cache.release(block);
        }
      });
    }
  }
  CHECK(clashes == 0);
}

TEST_CASE("a sparse block is all zeros, and is not kept") {
  BlockCache cache;
  for (int round = 0; round < 2; ++round) {
    auto* const block = static_cast<char*>(cache.allocate_sparse(1 << 20));
    CHECK(std::exchange(block[5000], 1) == 0);
    CHECK(cache.release(block));
    CHECK(cache.cached_bytes() == 0);
  }
}
