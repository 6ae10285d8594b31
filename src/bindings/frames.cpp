#include "bindings/frames.h"

#include <nanobind/stl/string_view.h>

#include "bindings/cpython.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

Getter read_back;
Getter read_globals;
PyObject* name_key = nullptr;

PyFrameObject* as_frame(nb::handle frame) {
  return reinterpret_cast<PyFrameObject*>(frame.ptr());
}

}  // namespace

void prepare_frames() {
  const nb::object type = nb::module_::import_("types").attr("FrameType");
  read_back = Getter(type, "f_back");
  read_globals = Getter(type, "f_globals");
  name_key = PyUnicode_InternFromString("__name__");
}

nb::object current_frame() {
  return nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
}

nb::object frame_before(nb::handle frame) {
  nb::object before = read_back(frame);
  return before.is_none() ? nb::object() : std::move(before);
}

nb::object code_of(nb::handle frame) {
  return nb::steal(
      reinterpret_cast<PyObject*>(PyFrame_GetCode(as_frame(frame))));
}

nb::object globals_of(nb::handle frame) {
  return read_globals(frame);
}

int line_of(nb::handle frame) {
  return PyFrame_GetLineNumber(as_frame(frame));
}

std::string_view module_named_in(nb::handle globals) {
  std::string_view module;
  PyObject* name = PyDict_GetItem(globals.ptr(), name_key);
  return name != nullptr && nb::try_cast(nb::handle(name), module) ? module
                                                                   : "";
}

MainThread::MainThread()
    : frames_by_thread_(nb::module_::import_("sys").attr("_current_frames")),
      key_(
          nb::module_::import_("threading")
              .attr("main_thread")()
              .attr("ident")),
      id_(nb::cast<unsigned long>(key_)) {}

nb::object MainThread::frame() const {
  if (PyThread_get_thread_ident() == id_) {
    return {};
  }
  const nb::error_scope keeps_any_error;
  const nb::object frames =
      nb::steal(PyObject_CallNoArgs(frames_by_thread_.ptr()));
  // An audit hook may refuse. The memory then has no line of the user's.
  return frames.is_valid()
             ? nb::borrow(PyDict_GetItem(frames.ptr(), key_.ptr()))
             : nb::object();
}

}  // namespace uncuda::bindings
