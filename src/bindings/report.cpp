#include "bindings/report.h"

#include <frameobject.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include "bindings/caller.h"
#include "redirect/audience.h"
#include "report/ledger.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

using redirect::View;

struct Recording {
  report::Ledger ledger;
  // Modules with the truth are machinery, and never blamed for memory.
  redirect::Audience blamed{View::kCuda};
  std::chrono::steady_clock::time_point start =
      std::chrono::steady_clock::now();
};

// Never destroyed: tensors are still released during exit.
Recording* recording = nullptr;

std::string innermost_blamed_line() {
  for (nb::object frame = current_frame(); frame.is_valid();
       frame = frame_before(frame)) {
    if (recording->blamed.view_of(module_of(frame)) != View::kCuda) {
      continue;
    }
    auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
    const nb::object code =
        nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(raw)));
    const auto file = nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(
        reinterpret_cast<PyCodeObject*>(code.ptr())->co_filename));
    if (!file.is_valid()) {
      PyErr_Clear();
      break;
    }
    return std::string(file.c_str()) + ':' +
           std::to_string(PyFrame_GetLineNumber(raw));
  }
  return "";
}

std::uint32_t current_site() {
  // A thread that Python does not know has no frames to ask.
  if (Py_IsInitialized() == 0 || PyGILState_GetThisThreadState() == nullptr) {
    return recording->ledger.unknown_site();
  }
  const PyGILState_STATE gil = PyGILState_Ensure();
  const std::uint32_t site = recording->ledger.site(innermost_blamed_line());
  PyGILState_Release(gil);
  return site;
}

void record(const sim::MemoryEvent* event) {
  const auto elapsed = std::chrono::steady_clock::now() - recording->start;
  recording->ledger.record(
      *event,
      std::chrono::duration_cast<std::chrono::microseconds>(elapsed).count());
}

constexpr sim::MemoryObserver kObserver{current_site, record};

// Returns the address of the observer that the virtual device is to call. A
// forked process calls this again.
std::uintptr_t start_recording(
    const std::string& path, const std::vector<std::string>& machinery) {
  recording = new Recording{report::Ledger(
      path, recording != nullptr ? &recording->ledger : nullptr)};
  for (const auto& module : machinery) {
    recording->blamed.set(module, View::kTruth);
  }
  return reinterpret_cast<std::uintptr_t>(&kObserver);
}

nb::list read_ledger(const std::string& path) {
  nb::list devices;
  for (const auto& summary : report::Ledger(path).summarise()) {
    nb::list timeline;
    for (const auto& [seconds, allocated, reserved] : summary.timeline) {
      timeline.append(nb::make_tuple(seconds, allocated, reserved));
    }
    nb::dict held;
    for (const auto& [site, bytes] : summary.held_at_peak) {
      held[nb::bytes(site.data(), site.size())] = bytes;
    }
    nb::dict device;
    device["index"] = summary.index;
    device["peak_allocated_bytes"] = summary.peak_allocated;
    device["peak_reserved_bytes"] = summary.peak_reserved;
    device["out_of_memory_errors"] = summary.refusals;
    device["refused_demand_bytes"] = summary.largest_demand;
    device["need"] =
        nb::make_tuple(summary.need.allocated, summary.need.reserved);
    device["timeline"] = timeline;
    device["held_at_peak"] = held;
    devices.append(device);
  }
  return devices;
}

}  // namespace

void bind_report(nb::module_& module) {
  module.def("start_recording", start_recording);
  module.def("read_ledger", read_ledger);
}

}  // namespace uncuda::bindings
