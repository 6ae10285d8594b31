#include <charconv>

#include "probe/devices/allocation.h"

namespace uncuda::probe::devices {
namespace {

int parse(const std::string& word) {
  int number = 0;
  const char* last = word.data() + word.size();
  const auto [end, error] = std::from_chars(word.data(), last, number);
  if (error != std::errc() || end != last || number < 0) {
    throw std::invalid_argument("'" + word + "' is not a count");
  }
  return number;
}

void allocate(Arguments arguments) {
  const std::map<std::string, void (*)(const AllocationPlan&)> apis = {
      {"cuda_driver", allocate_with_cuda},
      {"hip", allocate_with_hip},
      {"ascendcl", allocate_with_ascendcl}};
  if (arguments.size() != 4 || !apis.contains(arguments[0])) {
    throw std::invalid_argument("expected API INDEX STEP_MB STEPS");
  }
  apis.at(arguments[0])(
      {parse(arguments[1]), parse(arguments[2]), parse(arguments[3])});
}

const Registration kAllocate("allocate", allocate);

}  // namespace
}  // namespace uncuda::probe::devices
