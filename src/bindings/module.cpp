#include <nanobind/nanobind.h>

#include "bindings/caller.h"
#include "bindings/cuda_arrays.h"
#include "bindings/device_object.h"
#include "bindings/frames.h"
#include "bindings/generator_object.h"
#include "bindings/lines.h"
#include "bindings/redirect.h"
#include "bindings/report.h"
#include "bindings/route.h"
#include "bindings/search.h"
#include "bindings/tensor_object.h"
#include "bindings/trace.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_core, module) {
  // Routes live inside torch's functions, which outlive this module at exit.
  nanobind::set_leak_warnings(false);
  uncuda::bindings::prepare_frames();
  uncuda::bindings::bind_caller(module);
  uncuda::bindings::bind_cuda_arrays(module);
  uncuda::bindings::bind_device_object(module);
  uncuda::bindings::bind_generator_object(module);
  uncuda::bindings::bind_lines(module);
  uncuda::bindings::bind_redirect(module);
  uncuda::bindings::bind_report(module);
  uncuda::bindings::bind_route(module);
  uncuda::bindings::bind_search(module);
  uncuda::bindings::bind_tensor_object(module);
  uncuda::bindings::bind_trace(module);
}
