#include "bindings/generator_object.h"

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
    if (PyTuple_GET_SIZE(args) + named == 1) {
      device = named == 1 ? PyDict_GetItemString(kwargs, "device")
                          : PyTuple_GET_ITEM(args, 0);
    }
    if (device == nullptr || device == Py_None) {
      return nb::steal(original_construct(type, args, kwargs));
    }
    const nb::tuple translated =
        nb::make_tuple(class_of_devices(nb::handle(device)));
    return nb::steal(original_construct(type, translated.ptr(), nullptr));
  });
}

newfunc& constructor_of(const nb::type_object& generator) {
  return reinterpret_cast<PyTypeObject*>(generator.ptr())->tp_new;
}

}  // namespace

void bind_generator_object(nb::module_& module) {
  module.def(
      "patch_generator_class",
      [](const nb::type_object& generator, const nb::type_object& device) {
        if (original_construct == nullptr) {
          original_construct = constructor_of(generator);
          class_of_devices = device.inc_ref();
        }
        constructor_of(generator) = construct_generator;
      });
  module.def("restore_generator_class", [](const nb::type_object& generator) {
    if (constructor_of(generator) == construct_generator) {
      constructor_of(generator) = original_construct;
    }
  });
}

}  // namespace uncuda::bindings
