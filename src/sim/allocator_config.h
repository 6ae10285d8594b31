// The settings of PyTorch's caching allocator that change what it reserves.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <string_view>

namespace uncuda::sim {

inline constexpr std::size_t kMiB = 1 << 20;

struct AllocatorConfig {
  bool expandable_segments = false;
  std::size_t max_split_size = std::numeric_limits<std::size_t>::max();
  std::size_t large_segment_size = 20 * kMiB;
  // By power of two, from 1 MiB up.
  std::array<std::size_t, 16> roundup_divisions{};

  // Reads the syntax of PYTORCH_ALLOC_CONF, and ignores other settings.
  // Throws std::invalid_argument for a bad value.
  static AllocatorConfig parse(std::string_view text);
  // The same for a running allocator. As in PyTorch, the two settings of
  // segments stay unless `text` names them.
  AllocatorConfig updated(std::string_view text) const;
  // Throws std::invalid_argument if PyTorch would refuse one of the others.
  static void check_ignored(std::string_view text);

  // The size of the block that a request asks for.
  std::size_t round(std::size_t requested) const;
};

}  // namespace uncuda::sim
