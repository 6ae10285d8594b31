// What NVML knows beyond a GPU's name and memory: a card's `device.nvml`.
#pragma once

#include "probe/devices/probing.h"

namespace uncuda::probe::devices {

// Calls NVML, and says under `unavailable` why each call that failed did so.
class NvmlQueries {
 public:
  NvmlQueries(const Api& api, const Report& report)
      : api_(api), failures_(report["unavailable"]) {}

  template <typename... Parameters>
  bool ask(
      Symbol<int(Parameters...)> symbol,
      std::type_identity_t<Parameters>... arguments) const {
    const auto status = api_.status(symbol, arguments...);
    if (status != 0) {
      report_failure((symbol.name + ... + selector(arguments)), status);
    }
    return status == 0;
  }

 private:
  // An enumeration tells a function's calls apart, as in "...ClockInfo(2)".
  template <typename Argument>
  static std::string selector([[maybe_unused]] Argument argument) {
    if constexpr (std::is_same_v<Argument, int>) {
      return "(" + std::to_string(argument) + ")";
    } else {
      return "";
    }
  }

  // No status means that the library lacks the function.
  void report_failure(const std::string& call, std::optional<int> status) const;

  const Api& api_;
  Report failures_;
};

// What is unknown is left out.
void report_nvml_details(const Api& api, Handle device, const Report& report);

}  // namespace uncuda::probe::devices
