#include "bindings/redirect.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include "bindings/device_object.h"
#include "redirect/counters.h"
#include "redirect/hooks.h"
#include "redirect/translation.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

// Not destroyed at exit, when torch's libraries may be gone.
redirect::Rebinding* rebinding = nullptr;

void detach_hooks() {
  delete std::exchange(rebinding, nullptr);
}

}  // namespace

void bind_redirect(nb::module_& module) {
  module.def("set_target", [](nb::handle device) {
    redirect::set_target(device_in(device.ptr()).type);
  });
  module.def("clear_target", [] {
    redirect::set_target(redirect::DeviceType::kCuda);
  });
  module.def("attach_hooks", [] {
    detach_hooks();
    rebinding = redirect::attach_hooks().release();
  });
  module.def("detach_hooks", detach_hooks);
  module.def("read_counters", redirect::read_counters);
  module.def("keep_counters_in", redirect::keep_counters_in);
  module.def("read_counters_from", redirect::read_counters_from);
  module.def("reset_counters", redirect::reset_counters);
}

}  // namespace uncuda::bindings
