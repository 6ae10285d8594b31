#include "bindings/generator_object.h"

#include "bindings/cpython.h"
#include "bindings/guarded.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

newfunc original_construct = nullptr;
nb::handle class_of_devices;

// Passes the one argument through torch.device, which translates it.
PyObject* construct_generator(
    PyTypeObject* type, PyObject* args, PyObject* kwargs) {
  return guarded([&] {
    const Py_ssize_t named = kwargs != nullptr ? PyDict_Size(kwargs) : 0;
    PyObject* device = nullptr;
    if (PyTuple_Size(args) + named == 1) {
      device = named == 1 ? PyDict_GetItemString(kwargs, "device")
                          : PyTuple_GetItem(args, 0);
    }
    if (device == nullptr || device == Py_None) {
      return nb::steal(original_construct(type, args, kwargs));
    }
    const nb::tuple translated =
        nb::make_tuple(class_of_devices(nb::handle(device)));
    return nb::steal(original_construct(type, translated.ptr(), nullptr));
  });
}

}  // namespace

void bind_generator_object(nb::module_& module) {
  module.def(
      "patch_generator_class",
      [](const nb::type_object& generator, const nb::type_object& device) {
        if (original_construct == nullptr) {
          original_construct = slot_of<newfunc>(generator, Py_tp_new);
          class_of_devices = device.inc_ref();
        }
        set_slot(generator, Py_tp_new, construct_generator);
      });
  module.def("restore_generator_class", [](const nb::type_object& generator) {
    if (slot_of<newfunc>(generator, Py_tp_new) == construct_generator) {
      set_slot(generator, Py_tp_new, original_construct);
    }
  });
}

}  // namespace uncuda::bindings
