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

// Tells a one-line Python trampoline what to call, by the view of its caller.
// The call itself stays out of C++: at exit Python ends daemon threads by
// unwinding them, which would run destructors here without the GIL.
class Route {
 public:
  Route(
      std::string name, nb::object original, nb::object replacement,
      bool by_view)
      : name_(std::move(name)),
        calls_(name_.empty() ? nullptr : &redirect::counter(name_)),
        original_(std::move(original)),
        replacement_(std::move(replacement)),
        by_view_(by_view) {}

  nb::object choose() {
    if (!replacement_.is_valid() || (by_view_ && !caller_sees_cuda(1))) {
      return original_;
    }
    nb::object callee = replacement_;
    if (calls_ != nullptr) {
      calls_->fetch_add(1, std::memory_order_relaxed);
      trace(name_);
    }
    return callee;
  }

  // References that outlive the activation reach the original from now on.
  void close() {
    replacement_.reset();
  }

 private:
  std::string name_;
  // Null for a route with no name, which is machinery and not a translation.
  redirect::Counter* calls_;
  nb::object original_;
  nb::object replacement_;
  bool by_view_;
};

}  // namespace

void bind_route(nb::module_& module) {
  nb::class_<Route>(module, "Route")
      .def(nb::init<std::string, nb::object, nb::object, bool>())
      .def("__call__", &Route::choose)
      .def("close", &Route::close);
}

}  // namespace uncuda::bindings
