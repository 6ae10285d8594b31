#include <algorithm>
#include <set>

#include "probe/cards/cards.h"

namespace uncuda::probe::cards {
namespace {

std::pair<const char*, const char*> rate(
    std::int64_t required, std::optional<std::int64_t> budget) {
  if (!budget) {
    return {"unknown", "The free memory is unknown."};
  }
  if (required <= 0) {
    return {"unknown", "The required memory must be above zero."};
  }
  if (required > *budget) {
    return {"critical", "It needs more than is available."};
  }
  const double ratio =
      static_cast<double>(required) / static_cast<double>(*budget);
  if (ratio < 0.7) {
    return {"low", "It needs under 70% of what is available."};
  }
  return ratio < 0.9
             ? std::pair("medium", "It needs 70 to 90% of what is available.")
             : std::pair("high", "It needs 90% or more of what is available.");
}

// vramsuite does not record that a probe stopped at its own cap. Take it so if
// the probe succeeded, well short of what the default limits allow.
Json memory_of(const Json& card) {
  Json memory = at(card, "memory");
  const auto free = integer_at(memory, "driver_free_at_scan_mb").value_or(0);
  const auto allocated = integer_at(card, "probe/allocated_mb");
  if (at(memory, "probe_is_lower_bound").is_null() && allocated &&
      at(card, "probe/error").is_null()) {
    memory["probe_is_lower_bound"] =
        *allocated + 1024 <= std::min(free - 2048, free / 10 * 9);
  }
  return memory;
}

struct Peak {
  std::int64_t allocated_mb = 0;
  std::int64_t reserved_mb = 0;
  std::set<std::int64_t> devices;
  bool is_complete = true;
};

// Of the hungriest process and device.
Peak peak_of(const Json& report) {
  if (at(report, "format") != "uncuda-report") {
    throw std::invalid_argument("it is not a report of `uncuda run --report`");
  }
  if (at(report, "version") != 1) {
    throw std::invalid_argument(
        "its version is " + to_text(at(report, "version")) +
        ", and this uncuda reads 1");
  }
  const Json& devices = at(report, "devices");
  if (!devices.is_array() || devices.empty()) {
    throw std::invalid_argument(
        "it has no GPU memory; the program used none, or ran on the cpu back "
        "end, which does not count it");
  }
  Peak peak;
  peak.is_complete = at(report, "exit_status") == 0;
  for (const Json& device : devices) {
    const auto count = [&](const std::string& key) {
      const auto value = integer_at(device, key).value_or(-1);
      if (value < 0) {
        throw std::invalid_argument(
            "a device's " + key + " must be a number, 0 or more");
      }
      return value;
    };
    const auto megabytes = [&](const std::string& key) {
      return (count(key) + (1 << 20) - 1) >> 20;
    };
    peak.allocated_mb = std::max(
        {peak.allocated_mb, megabytes("peak_allocated_bytes"),
         megabytes("refused_demand_bytes")});
    peak.reserved_mb = std::max(
        {peak.reserved_mb, peak.allocated_mb,
         megabytes("peak_reserved_bytes")});
    peak.is_complete = count("out_of_memory_errors") == 0 && peak.is_complete;
    peak.devices.insert(count("index"));
  }
  return peak;
}

// The report's own judgement of the card, which early reports lack. It counts
// the driver's context, and knows where that card would take other kernels.
void defer_to_verdict(const Json& report, const Json& name, Json& risk) {
  const Json& profiles = at(report, "profiles");
  if (!profiles.is_array() || !name.is_string()) {
    return;
  }
  for (const Json& profile : profiles) {
    const Json& doubts = at(profile, "doubts");
    if (at(profile, "name") != name) {
      continue;
    }
    if (doubts.is_array() && !doubts.empty() && doubts[0].is_string() &&
        at(report, "backend") == "sim") {
      risk["risk_level"] = "unknown";
      risk["reason"] = doubts[0];
    } else if (
        at(profile, "verdict") == "no" && risk["risk_level"] != "critical") {
      risk["risk_level"] = "critical";
      risk["reason"] =
          "By the report's verdict, which counts the driver's context, it "
          "does not fit.";
    }
  }
}

}  // namespace

Json estimate_risk(std::int64_t required_mb, const Json& memory) {
  auto budget = integer_at(memory, "driver_free_at_scan_mb");
  const char* source = budget ? "driver_free_at_scan" : "unknown";
  const auto safe = integer_at(memory, "safe_allocatable_mb");
  if (safe && !(budget && is_true(memory, "probe_is_lower_bound"))) {
    budget = safe;
    source = "probe_safe_allocatable";
  }
  const auto [level, reason] = rate(required_mb, budget);
  const auto ratio = [&] {
    return static_cast<double>(required_mb) /
           static_cast<double>(budget.value_or(1));
  };
  return {
      {"available", budget.has_value()},
      {"required_mb", required_mb},
      {"available_mb", budget ? Json(*budget) : Json()},
      {"availability_source", source},
      {"remaining_mb", budget ? Json(*budget - required_mb) : Json()},
      {"usage_ratio", budget > 0 ? Json(ratio()) : Json()},
      {"risk_level", level},
      {"reason", reason}};
}

Json fit(const Json& report, const Json& card) {
  const Peak peak = peak_of(report);
  const Json memory = memory_of(card);
  Json risk = estimate_risk(peak.reserved_mb, memory);
  const bool may_fit =
      estimate_risk(peak.allocated_mb, memory)["risk_level"] != "critical";
  if (may_fit && !peak.is_complete) {
    risk["risk_level"] = "unknown";
    risk["reason"] =
        "The program failed or ran out of memory, so it may need more.";
  } else if (may_fit && risk["risk_level"] == "critical") {
    risk["risk_level"] = "high";
    risk["reason"] =
        "Its tensors fit, but not with the allocator's cache, so it depends "
        "on fragmentation.";
  }
  defer_to_verdict(report, at(card, "gpu/name"), risk);
  risk["gpu"] = at(card, "gpu/name");
  risk["peak_allocated_mb"] = peak.allocated_mb;
  risk["devices_used"] = peak.devices.size();
  const Json& devices = at(card, "devices");
  risk["devices_present"] =
      devices.is_array()
          ? Json(
                std::ranges::count_if(
                    devices,
                    [](const Json& one) {
                      return is_true(one, "usable") && at(one, "kind") != "cpu";
                    }))
          : Json();
  return risk;
}

}  // namespace uncuda::probe::cards
