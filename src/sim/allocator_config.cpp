#include "sim/allocator_config.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>

namespace uncuda::sim {
namespace {

constexpr std::size_t kMinBlockSize = 512;

// Removes the first "key:value" from a list, whose values may be in brackets.
std::pair<std::string_view, std::string_view> take_setting(
    std::string_view& list) {
  const auto bracket = list.find('[');
  auto end = list.find(',');
  if (bracket < end) {
    end = list.find(',', list.find(']'));
  }
  const auto item = list.substr(0, end);
  list.remove_prefix(std::min(list.size(), item.size() + 1));
  const auto colon = item.find(':');
  if (colon == std::string_view::npos) {
    throw std::invalid_argument("no value for " + std::string(item));
  }
  return {item.substr(0, colon), item.substr(colon + 1)};
}

std::size_t number(std::string_view text, std::size_t least) {
  std::uint32_t value = 0;
  const auto* end = text.data() + text.size();
  const auto result =
      std::from_chars(std::to_address(text.begin()), end, value);
  if (result.ec != std::errc() || result.ptr != end || value < least) {
    throw std::invalid_argument(
        "expected a number of at least " + std::to_string(least) + ", not " +
        std::string(text));
  }
  return value;
}

std::size_t divisions(std::string_view text) {
  const std::size_t count = number(text, 0);
  if (count != 0 && !std::has_single_bit(count)) {
    throw std::invalid_argument("divisions must be a power of two");
  }
  return count;
}

// "4", or "[256:1,512:2,>:8]" with sizes in MiB.
void parse_divisions(std::string_view text, AllocatorConfig& config) {
  auto& table = config.roundup_divisions;
  if (!text.starts_with('[') || !text.ends_with(']')) {
    table.fill(divisions(text));
    return;
  }
  text = text.substr(1, text.size() - 2);
  std::size_t next = 0;
  while (!text.empty()) {
    const auto [size, count] = take_setting(text);
    if (size == ">") {
      std::fill(table.begin() + next, table.end(), divisions(count));
      continue;
    }
    const auto index = std::min<std::size_t>(
        std::bit_width(number(size, 1)) - 1, table.size() - 1);
    if (next == 0) {
      std::fill_n(table.begin(), index, divisions(count));
    }
    table[index] = divisions(count);
    next = index + 1;
  }
}

// Those of PyTorch 2.8 to 2.14, each with a space on either side.
constexpr std::string_view kSwitches =
    " graph_capture_record_stream_reuse pinned_free_catch_all "
    "pinned_use_background_threads pinned_use_cuda_host_register "
    "pinned_use_hip_host_register release_lock_on_cudamalloc "
    "release_lock_on_hipmalloc throw_on_cudamalloc_oom ";
constexpr std::string_view kOtherSettings =
    " backend expandable_segments large_segment_size_mb "
    "max_non_split_rounding_mb max_split_size_mb per_process_memory_fraction "
    "pinned_max_cached_size_mb pinned_max_round_threshold_mb "
    "pinned_reserve_segment_size_mb roundup_power2_divisions ";
constexpr std::size_t kMostRegisterThreads = 128;

// What is wrong with a setting, or null.
const char* fault_of(const std::string& key, const std::string& value) {
  if (kSwitches.find(' ' + key + ' ') != std::string_view::npos) {
    return value == "True" || value == "False" ? nullptr : "is True or False";
  }
  if (key == "garbage_collection_threshold") {
    const double share = std::strtod(value.c_str(), nullptr);
    return share > 0 && share < 1 ? nullptr : "lies between 0 and 1";
  }
  if (key == "pinned_num_register_threads") {
    const std::size_t count = number(value, 1);
    return std::has_single_bit(count) && count <= kMostRegisterThreads
               ? nullptr
               : "is a power of two up to 128";
  }
  return kOtherSettings.find(' ' + key + ' ') != std::string_view::npos
             ? nullptr
             : "is an unrecognized key of the allocator's settings";
}

}  // namespace

AllocatorConfig AllocatorConfig::parse(std::string_view text) {
  return AllocatorConfig().updated(text);
}

AllocatorConfig AllocatorConfig::updated(std::string_view text) const {
  std::string compact(text);
  std::erase(compact, ' ');
  AllocatorConfig config;
  config.expandable_segments = expandable_segments;
  config.large_segment_size = large_segment_size;
  for (std::string_view list = compact; !list.empty();) {
    const auto [key, value] = take_setting(list);
    if (key == "expandable_segments") {
      if (value != "True" && value != "False") {
        throw std::invalid_argument("expandable_segments is True or False");
      }
      config.expandable_segments = value == "True";
    } else if (key == "max_split_size_mb") {
      config.max_split_size = number(value, 20) * kMiB;
    } else if (key == "large_segment_size_mb") {
      config.large_segment_size = number(value, 11) * kMiB;
    } else if (key == "roundup_power2_divisions") {
      parse_divisions(value, config);
    }
  }
  return config;
}

void AllocatorConfig::check_ignored(std::string_view text) {
  std::string compact(text);
  std::erase(compact, ' ');
  for (std::string_view list = compact; !list.empty();) {
    const auto [key, value] = take_setting(list);
    if (const char* fault = fault_of(std::string(key), std::string(value))) {
      throw std::invalid_argument(std::string(key) + ' ' + fault);
    }
  }
}

std::size_t AllocatorConfig::round(std::size_t requested) const {
  const auto index = std::min<std::size_t>(
      std::bit_width((requested / kMiB) | 1) - 1, roundup_divisions.size() - 1);
  const std::size_t count = roundup_divisions[index];
  const std::size_t step = count > 1 && requested > kMinBlockSize * count
                               ? std::bit_floor(requested) / count
                               : kMinBlockSize;
  return (requested + step - 1) & ~(step - 1);
}

}  // namespace uncuda::sim
