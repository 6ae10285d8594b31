// What Python's stable ABI has no function for. No layout of CPython's is
// compiled in: each place is found, and checked, at run time.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

inline bool holds_gil() {
#ifdef Py_LIMITED_API
  // From 3.12, a thread has a current state only while it holds the GIL.
  return PyThreadState_GetDict() != nullptr;
#else
  return PyGILState_Check() != 0;
#endif
}

inline PyTypeObject* as_type(nanobind::handle type) {
  return reinterpret_cast<PyTypeObject*>(type.ptr());
}

// `slot` is a name such as Py_tp_new.
template <typename Function>
Function slot_of(nanobind::handle type, int slot) {
  return reinterpret_cast<Function>(PyType_GetSlot(as_type(type), slot));
}

// Changes a slot that is filled, even of an immutable class.
void set_slot(nanobind::handle type, int slot, void* function);

template <typename Function>
void set_slot(nanobind::handle type, int slot, Function* function) {
  set_slot(type, slot, reinterpret_cast<void*>(function));
}

// Changes an attribute, even of an immutable class. It updates no slot.
void set_member(
    nanobind::handle type, const char* name, nanobind::handle value);

// What a built-in function was made from. Python calls through it each time.
PyMethodDef& definition_of(nanobind::handle function);

// Reads an attribute of a C class's objects as the class defines it now. It
// looks nothing up, and is never released.
class Getter {
 public:
  Getter() = default;
  Getter(nanobind::handle type, const char* name);

  // Null, with the Python error set, on failure.
  nanobind::object operator()(nanobind::handle object) const {
    return nanobind::steal(get_(descriptor_.ptr(), object.ptr(), nullptr));
  }

  nanobind::handle descriptor() const {
    return descriptor_;
  }

 private:
  nanobind::handle descriptor_;
  descrgetfunc get_ = nullptr;
};

}  // namespace uncuda::bindings
