#include "bindings/route.h"

#include <nanobind/stl/string.h>

#include <string>
#include <utility>

#include "bindings/caller.h"
#include "bindings/trace.h"
#include "redirect/counters.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

// Called from a one-line Python trampoline, whose caller decides the view.
class Route {
 public:
  Route(
      std::string name, nb::object original, nb::object replacement,
      bool by_view)
      : name_(std::move(name)),
        calls_(redirect::counter(name_)),
        original_(std::move(original)),
        replacement_(std::move(replacement)),
        by_view_(by_view) {}

  nb::object call(const nb::tuple& args, const nb::dict& kwargs) {
    nb::object callee = original_;
    if (replacement_.is_valid() && (!by_view_ || caller_sees_cuda(1))) {
      callee = replacement_;
      calls_.fetch_add(1, std::memory_order_relaxed);
      trace(name_);
    }
    PyObject* result = PyObject_Call(callee.ptr(), args.ptr(), kwargs.ptr());
    if (result == nullptr) {
      throw nb::python_error();
    }
    return nb::steal(result);
  }

  // References that outlive the activation reach the original from now on.
  void close() {
    replacement_.reset();
  }

 private:
  std::string name_;
  redirect::Counter& calls_;
  nb::object original_;
  nb::object replacement_;
  bool by_view_;
};

}  // namespace

void bind_route(nb::module_& module) {
  nb::class_<Route>(module, "Route")
      .def(nb::init<std::string, nb::object, nb::object, bool>())
      .def("__call__", &Route::call)
      .def("close", &Route::close);
}

}  // namespace uncuda::bindings
