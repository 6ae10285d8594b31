// Calling the user's Python functions from any thread, and waiting beside them.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <stdexcept>

namespace uncuda::bindings {

// A submitter's wait.
void without_gil(const std::function<void()>& wait);
bool is_a_submitter_waiting();
void check_signals();
// Keeps one Python thread state for all the tasks of a thread.
void attend_with_thread_state(const std::function<void()>& serve);

// Calling an async or generator function runs none of its body. These raise
// TypeError for such a function, and for what one returns, which also catches
// those that are wrapped.
void refuse_lazy_function(nanobind::handle function);
void refuse_lazy_result(nanobind::handle result);

// A Python exception leaves as its traceback, which needs no GIL.
template <typename Call>
void call_python(const Call& call) {
  const nanobind::gil_scoped_acquire gil;
  try {
    call();
  } catch (const nanobind::python_error& error) {
    const nanobind::object lines = nanobind::module_::import_("traceback")
                                       .attr("format_exception")(error.value());
    const nanobind::bytes text(
        nanobind::str("").attr("join")(lines).attr("rstrip")().attr("encode")(
            "utf-8", "backslashreplace"));
    throw std::runtime_error(text.c_str());
  }
}

}  // namespace uncuda::bindings
