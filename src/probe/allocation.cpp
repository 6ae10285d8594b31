#include "probe/allocation.h"

#include <algorithm>

#include "probe/cards/cards.h"
#include "probe/parts.h"

namespace uncuda::probe {

void AllocationLimits::check() const {
  if (max_mb < 0 || floor_mb < 0) {
    throw std::invalid_argument("the probe's sizes cannot be negative");
  }
  if (step_mb < 64 || step_mb > 1024) {
    throw std::invalid_argument("the probe's step must be 64 to 1024 MB");
  }
  if (!(max_free_ratio > 0 && max_free_ratio <= 1)) {
    throw std::invalid_argument(
        "the probe's share of free memory must be above 0, and at most 1");
  }
}

void probe_allocation(
    Json& card, const AllocationLimits& limits, const Runner& runner) {
  const Json device = cards::primary_device(at(card, "devices"));
  Json& probe = card["probe"] = {
      {"available", false},
      {"backend", nullptr},
      {"attempted_mb", 0},
      {"allocated_mb", nullptr},
      {"safe_allocatable_mb", nullptr},
      {"safety_margin_mb", nullptr},
      {"error", nullptr},
      {"notes", Json::array()}};
  const auto free = integer_at(device, "free_mb");
  if (!free) {
    probe["error"] = "no accelerator's free memory is known";
    return;
  }
  const auto share = static_cast<std::int64_t>(
      static_cast<double>(*free) * limits.max_free_ratio);
  const auto room = std::min(*free - limits.floor_mb, share);
  const auto steps = std::min(limits.max_mb, room) / limits.step_mb;
  if (steps <= 0) {
    probe["error"] = "the safety limits leave less than one step of the " +
                     std::to_string(*free) + " MB that are free";
    return;
  }
  const auto job = devices::allocation_job(device, limits.step_mb, steps);
  if (!job) {
    probe["error"] =
        "no library here can allocate on " + text_at(device, "name");
    return;
  }
  const auto attempted = steps * limits.step_mb;
  if (attempted < limits.max_mb) {
    probe["notes"].push_back(
        "the safety limits and the step lowered " +
        std::to_string(limits.max_mb) + " MB to " + std::to_string(attempted));
  }

  const Json result = runner.run({*job}).front();
  const auto allocated = integer_at(result, "allocated_mb").value_or(0);
  std::string backend = job->command.at(1);
  std::ranges::replace(backend, '_', '-');
  probe["backend"] = backend;
  probe["attempted_mb"] = attempted;
  if (text_at(result, "process/outcome") != "finished") {
    // That says nothing about memory.
    probe["error"] = "the probe " + text_at(result, "process/detail");
    return;
  }
  if (at(result, "allocated_mb").is_null()) {
    // Nor does a device that could not be opened.
    probe["error"] = at(result, "error");
    return;
  }
  const bool succeeded = allocated == attempted;
  probe["available"] = true;
  probe["error"] = at(result, "error");
  probe["allocated_mb"] = allocated;
  probe["safe_allocatable_mb"] = allocated * 85 / 100;
  probe["safety_margin_mb"] = std::max(
      limits.step_mb, succeeded ? allocated * 15 / 100 : attempted - allocated);

  Json& memory = card["memory"];
  memory["process_allocatable_mb"] = allocated;
  memory["safe_allocatable_mb"] = probe["safe_allocatable_mb"];
  memory["safety_margin_mb"] = probe["safety_margin_mb"];
  memory["probe_is_lower_bound"] =
      succeeded && attempted + limits.step_mb <= room;
}

}  // namespace uncuda::probe
