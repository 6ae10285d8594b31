#include "bindings/cpython.h"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

// A static class is shorter than this, but not before the last of its slots.
std::span<void*> words_of(nb::handle object) {
  const auto bytes = nb::cast<std::size_t>(object.type().attr("__basicsize__"));
  return {reinterpret_cast<void**>(object.ptr()), bytes / sizeof(void*)};
}

[[noreturn]] void refuse_to_change(nb::handle object) {
  throw std::runtime_error(
      std::string("this Python does not let uncuda change ") +
      nb::repr(object).c_str());
}

}  // namespace

void set_slot(nb::handle type, int slot, void* function) {
  void* const before = slot_of<void*>(type, slot);
  if (before == nullptr) {
    refuse_to_change(type);
  }
  // Another slot may hold the same function. Python says which is the one.
  for (void*& word : words_of(type)) {
    if (word == before) {
      word = function;
      if (slot_of<void*>(type, slot) == function) {
        return;
      }
      word = before;
    }
  }
  refuse_to_change(type);
}

void set_member(nb::handle type, const char* name, nb::handle value) {
  // The class's own dictionary, of which `__dict__` gives only a view.
  const nb::object members =
      nb::steal(PyObject_GenericGetDict(type.ptr(), nullptr));
  if (!members.is_valid()) {
    throw nb::python_error();
  }
  members[name] = value;
  PyType_Modified(as_type(type));
  if (!nb::getattr(type, name).is(value)) {
    refuse_to_change(type);
  }
}

PyMethodDef& definition_of(nb::handle function) {
  // A function of our own shows where the definition's address is kept.
  static PyMethodDef known{"known", PyObject_GetItem, METH_O, nullptr};
  const nb::object sample =
      nb::steal(PyCFunction_NewEx(&known, nullptr, nullptr));
  if (!sample.is_valid()) {
    throw nb::python_error();
  }
  const auto words = words_of(sample);
  const auto place = std::ranges::find(words, static_cast<void*>(&known));
  if (place == words.end() || !PyCFunction_Check(function.ptr())) {
    refuse_to_change(function);
  }
  auto* const found =
      static_cast<PyMethodDef*>(words_of(function)[place - words.begin()]);
  if (found->ml_meth != PyCFunction_GetFunction(function.ptr())) {
    refuse_to_change(function);
  }
  return *found;
}

Getter::Getter(nb::handle type, const char* name)
    : descriptor_(nb::getattr(type, name).release()),
      get_(slot_of<descrgetfunc>(descriptor_.type(), Py_tp_descr_get)) {
  if (get_ == nullptr) {
    throw std::runtime_error(std::string(name) + " is not a descriptor");
  }
}

}  // namespace uncuda::bindings
