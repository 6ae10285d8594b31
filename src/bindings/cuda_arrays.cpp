// The functions keep their identity, by which TorchScript and Dynamo know them.
#include "bindings/cuda_arrays.h"

#include <array>
#include <utility>

#include "bindings/cpython.h"
#include "bindings/guarded.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

struct Maker {
  nb::handle function;
  PyCFunction original = nullptr;
};

std::array<Maker, 3> makers;
nb::handle class_of_tensors;
nb::handle interface_name;
nb::handle from_array;

bool is_cuda_array(PyObject* data) {
  const bool is_usual = PyList_CheckExact(data) || PyFloat_CheckExact(data) ||
                        PyLong_CheckExact(data) ||
                        PyObject_TypeCheck(data, as_type(class_of_tensors));
  return !is_usual && nb::hasattr(data, interface_name);
}

template <std::size_t kAt>
PyObject* make_tensor(PyObject* self, PyObject* args, PyObject* kwargs) {
  const Maker& maker = makers[kAt];
  if (PyTuple_Size(args) == 0 || !is_cuda_array(PyTuple_GetItem(args, 0))) {
    const auto original = reinterpret_cast<PyCFunctionWithKeywords>(
        reinterpret_cast<void (*)()>(maker.original));
    return original(self, args, kwargs);
  }
  return guarded([&] {
    const nb::object all = nb::make_tuple(maker.function) + nb::handle(args);
    return nb::steal(PyObject_Call(from_array.ptr(), all.ptr(), kwargs));
  });
}

void restore_makers() {
  for (Maker& maker : makers) {
    if (maker.original != nullptr) {
      definition_of(maker.function).ml_meth =
          std::exchange(maker.original, nullptr);
    }
  }
}

void divert_makers(
    const nb::list& functions, const nb::type_object& tensor,
    const nb::callable& handler) {
  constexpr std::array kReplacements{
      make_tensor<0>, make_tensor<1>, make_tensor<2>};
  restore_makers();
  class_of_tensors = tensor.inc_ref();
  from_array = handler.inc_ref();
  interface_name = PyUnicode_InternFromString("__cuda_array_interface__");
  for (std::size_t at = 0; at < functions.size(); ++at) {
    Maker& maker = makers.at(at);
    maker.function = nb::object(functions[at]).release();
    // Anything else is another library's wrapper, and is left alone.
    if (PyCFunction_Check(maker.function.ptr()) &&
        (PyCFunction_GetFlags(maker.function.ptr()) & ~METH_STATIC) ==
            (METH_VARARGS | METH_KEYWORDS)) {
      maker.original = std::exchange(
          definition_of(maker.function).ml_meth,
          reinterpret_cast<PyCFunction>(
              reinterpret_cast<void (*)()>(kReplacements.at(at))));
    }
  }
}

}  // namespace

void bind_cuda_arrays(nb::module_& module) {
  module.def("divert_cuda_arrays", divert_makers);
  module.def("restore_tensor_makers", restore_makers);
}

}  // namespace uncuda::bindings
