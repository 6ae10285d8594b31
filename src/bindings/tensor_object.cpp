#include "bindings/tensor_object.h"

#include "bindings/caller.h"
#include "bindings/cpython.h"
#include "bindings/device_object.h"
#include "bindings/guarded.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

Getter original_is_cuda;
nb::handle device_class;

PyObject* get_is_cuda(PyObject* self, void* /*closure*/) {
  return guarded([&]() -> nb::object {
    if (caller_sees_cuda(0, Question::kIsCuda)) {
      // A subclass may answer with anything, such as a tracing proxy.
      const nb::object device = nb::handle(self).attr("device");
      if (device.type().is(device_class) && cuda_index_of(device.ptr())) {
        return nb::bool_(true);
      }
    }
    return original_is_cuda(self);
  });
}

PyGetSetDef is_cuda_getter{"is_cuda", get_is_cuda, nullptr, nullptr, nullptr};

nb::object make_is_cuda(
    const nb::type_object& tensor_base, const nb::type_object& device) {
  if (!device_class.is_valid()) {
    original_is_cuda = Getter(tensor_base, "is_cuda");
    device_class = device.inc_ref();
  }
  return nb::steal(PyDescr_NewGetSet(as_type(tensor_base), &is_cuda_getter));
}

}  // namespace

void bind_tensor_object(nb::module_& module) {
  module.def("make_is_cuda", make_is_cuda);
}

}  // namespace uncuda::bindings
