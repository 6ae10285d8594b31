#include "bindings/report.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>

#include "bindings/cpython.h"
#include "bindings/origins.h"
#include "report/ledger.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

using sim::Role;

// Between steps, a census waits until one part in this many has no known role.
constexpr std::int64_t kWorthACensus = 200;

// What the recording asks of Python.
struct Informants {
  // Relabels the blocks of the tensors that the program holds.
  nb::object take_census;
  // Gives the node that the backward pass is running. It is a built-in.
  nb::object current_node;
  nb::object parameter_class;
};

struct Recording {
  Recording(
      const std::string& path, const Recording* parent, OriginRules rules,
      Informants given)
      : ledger(path, parent != nullptr ? &parent->ledger : nullptr),
        origins(
            std::move(rules),
            [this](const std::string& name) { return ledger.site(name); }),
        informants(std::move(given)) {}

  // Guards the ledger and the next three. Its holder never waits for the GIL.
  std::mutex mutex;
  Role latest_role = Role::kOther;
  std::int64_t peaks_at_census = 0;
  std::int64_t unknown_since_census = 0;
  report::Ledger ledger;
  Origins origins;
  Informants informants;
  std::atomic<bool> census_is_pending{false};
  std::chrono::steady_clock::time_point start =
      std::chrono::steady_clock::now();

  // Needs the mutex. A census can only change what is known of a new peak.
  bool claim_census() {
    const std::int64_t peaks = ledger.peaks_reached();
    if (std::exchange(peaks_at_census, peaks) == peaks) {
      return false;
    }
    unknown_since_census = 0;
    return true;
  }
};

// Never destroyed: tensors are still released during exit.
Recording* recording = nullptr;

sim::Origin current_origin() {
  if (!is_pythons_thread()) {
    return {};
  }
  const nb::gil_scoped_acquire gil;
  return recording->origins.current();
}

// Python runs this between two instructions, as it does a signal's handler, so
// no operator is under way and a KeyboardInterrupt reaches the program.
int run_pending_census(void* /*unused*/) {
  recording->census_is_pending = false;
  const nb::object result =
      nb::steal(PyObject_CallNoArgs(recording->informants.take_census.ptr()));
  return result.is_valid() ? 0 : -1;
}

void record(const sim::MemoryEvent* event) {
  const auto elapsed = std::chrono::steady_clock::now() - recording->start;
  const std::lock_guard lock(recording->mutex);
  const Role role = recording->ledger.record(
      *event,
      std::chrono::duration_cast<std::chrono::microseconds>(elapsed).count());
  bool is_due = event->refused > 0;
  if (event->change > 0) {
    // When a program turns to something else, what it has built is in place.
    const bool turns = std::exchange(recording->latest_role, role) != role;
    recording->unknown_since_census += role == Role::kOther ? event->change : 0;
    is_due =
        turns &&
        recording->unknown_since_census > event->allocated / kWorthACensus &&
        recording->claim_census();
  }
  if (is_due && Py_IsInitialized() != 0 &&
      !recording->census_is_pending.exchange(true)) {
    recording->census_is_pending =
        Py_AddPendingCall(run_pending_census, nullptr) == 0;
  }
}

void relabel(sim::BlockId block, Role role) {
  const std::lock_guard lock(recording->mutex);
  recording->ledger.relabel(block, role);
}

// Checkpointing makes leaves of activations too.
void reaches_leaf(sim::BlockId block) {
  if (block == 0 || !is_pythons_thread()) {
    return;
  }
  const nb::gil_scoped_acquire gil;
  const Informants& informants = recording->informants;
  const nb::object leaf =
      nb::getattr(informants.current_node(), "variable", nb::none());
  if (PyObject_TypeCheck(leaf.ptr(), as_type(informants.parameter_class))) {
    relabel(block, Role::kGradients);
  }
}

constexpr sim::MemoryObserver kObserver{
    current_origin, record, relabel, reaches_leaf};

// Returns the address of the observer that the virtual device is to call. A
// forked process calls this again.
std::uintptr_t start_recording(
    const std::string& path, std::vector<std::string> machinery,
    std::vector<std::string> libraries,
    std::vector<std::pair<std::string, Role>> roles, nb::object take_census,
    nb::object current_node, nb::type_object parameter_class) {
  recording = new Recording(
      path, recording,
      {std::move(machinery), std::move(libraries), std::move(roles)},
      {std::move(take_census), std::move(current_node),
       std::move(parameter_class)});
  return reinterpret_cast<std::uintptr_t>(&kObserver);
}

// Returns whether a census is due.
bool end_step() {
  const std::lock_guard lock(recording->mutex);
  recording->ledger.end_step();
  return recording->claim_census();
}

std::pair<std::int64_t, std::int64_t> unexplained_bytes() {
  const std::lock_guard lock(recording->mutex);
  return recording->ledger.unexplained();
}

// In Python this would take several times as long, and let other threads run
// while their half-made objects are in the list.
nb::list instances_of(const std::vector<nb::type_object>& classes) {
  nb::list found;
  const nb::list all(nb::module_::import_("gc").attr("get_objects")());
  for (const nb::handle object : all) {
    if (std::ranges::any_of(classes, [&](const nb::type_object& type) {
          return PyObject_TypeCheck(object.ptr(), as_type(type));
        })) {
      found.append(object);
    }
  }
  return found;
}

nb::list as_rows(const std::vector<report::Sample>& samples) {
  nb::list rows;
  for (const auto& [at, allocated, reserved] : samples) {
    rows.append(nb::make_tuple(at, allocated, reserved));
  }
  return rows;
}

nb::list read_ledger(const std::string& path) {
  nb::list devices;
  for (const auto& summary : report::Ledger(path).summarise()) {
    nb::list held;
    for (const auto& [site, role, bytes] : summary.held_at_peak) {
      held.append(
          nb::make_tuple(nb::bytes(site.data(), site.size()), role, bytes));
    }
    nb::dict device;
    device["index"] = summary.index;
    device["peak_allocated_bytes"] = summary.peak.allocated;
    device["peak_reserved_bytes"] = summary.peak.reserved;
    device["out_of_memory_errors"] = summary.refusals;
    device["refused_demand_bytes"] = summary.largest_demand;
    device["need"] =
        nb::make_tuple(summary.need.allocated, summary.need.reserved);
    device["steps"] = summary.steps;
    device["peak_step"] = summary.peak_step;
    device["steps_before_last_refusal"] = summary.steps_before_last_refusal;
    device["timeline"] = as_rows(summary.by_time);
    device["by_step"] = as_rows(summary.by_step);
    device["held_at_peak"] = held;
    devices.append(device);
  }
  return devices;
}

}  // namespace

void bind_report(nb::module_& module) {
  nb::enum_<Role>(module, "Role")
      .value("OTHER", Role::kOther)
      .value("WEIGHTS", Role::kWeights)
      .value("GRADIENTS", Role::kGradients)
      .value("OPTIMIZER_STATE", Role::kOptimizerState)
      .value("ACTIVATIONS", Role::kActivations)
      .value("WORKSPACE", Role::kWorkspace);
  module.def("start_recording", start_recording);
  module.def("end_step", end_step);
  module.def("unexplained_bytes", unexplained_bytes);
  module.def("instances_of", instances_of);
  module.def("read_ledger", read_ledger);
}

}  // namespace uncuda::bindings
