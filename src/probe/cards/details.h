// The fields of a card's `device.nvml` and `device.cuda_attributes`.
#pragma once

#include <string>
#include <vector>

namespace uncuda::probe::cards {

enum class Type {
  kObject,
  kArray,
  kText,
  kBoolean,
  kNumber,
  kMegabytes,
  // Text, or the number of something that has no name yet.
  kName
};

struct Detail {
  std::string path;
  Type type;
  // False if it tells two GPUs of one model apart, or changes with their load.
  bool is_compared = false;
};

// In vramsuite's order.
const std::vector<Detail>& nvml_details();
const std::vector<Detail>& cuda_attributes();

// A path as users see it.
std::string dotted(std::string path);

}  // namespace uncuda::probe::cards
