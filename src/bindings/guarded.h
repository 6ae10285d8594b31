// Lets code that throws serve as a CPython slot.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>

namespace uncuda::bindings {

// Returns the result of `body`, or null with the Python error set.
template <typename Body>
PyObject* guarded(Body body) noexcept {
  try {
    return body().release().ptr();
  } catch (nanobind::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

}  // namespace uncuda::bindings
