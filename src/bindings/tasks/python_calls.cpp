#include "bindings/tasks/python_calls.h"

#include <atomic>

#include "bindings/cpython.h"

namespace uncuda::bindings {
namespace {

namespace nb = nanobind;

// Submitters that are waiting, and so do not hold the GIL.
std::atomic<int> waiting_submitters = 0;

constexpr const char* kAsyncRefusal =
    "a task or orchestration function cannot be async, because nothing would "
    "await it; use a plain def that calls asyncio.run(...)";
constexpr const char* kGeneratorRefusal =
    "a task or orchestration function cannot be or return a generator, because "
    "nothing would iterate over it; use a plain def with a for loop";

// `known` keeps the class. A guarded static could deadlock with the GIL.
bool is_a(nb::handle object, const char* name_in_types, nb::handle& known) {
  if (!known.is_valid()) {
    known = nb::getattr(nb::module_::import_("types"), name_in_types).release();
  }
  return object.type().is(known);
}

}  // namespace

void without_gil(const std::function<void()>& wait) {
  if (!holds_gil()) {
    wait();
    return;
  }
  const nb::gil_scoped_release released;
  ++waiting_submitters;
  try {
    wait();
  } catch (...) {
    --waiting_submitters;
    throw;
  }
  --waiting_submitters;
}

bool is_a_submitter_waiting() {
  return waiting_submitters != 0;
}

void check_signals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) {
    throw nb::python_error();
  }
}

void attend_with_thread_state(const std::function<void()>& serve) {
  const nb::gil_scoped_acquire gil;
  const nb::gil_scoped_release released;
  serve();
}

void refuse_lazy_function(nb::handle function) {
  const auto passes =
      [&, inspect = nb::module_::import_("inspect")](const char* test) {
        return nb::cast<bool>(inspect.attr(test)(function));
      };
  if (passes("iscoroutinefunction") || passes("isasyncgenfunction")) {
    throw nb::type_error(kAsyncRefusal);
  }
  if (passes("isgeneratorfunction")) {
    throw nb::type_error(kGeneratorRefusal);
  }
}

void refuse_lazy_result(nb::handle result) {
  static nb::handle coroutine;
  static nb::handle async_generator;
  static nb::handle generator;
  if (is_a(result, "CoroutineType", coroutine)) {
    // Or Python would add a warning that it was never awaited.
    result.attr("close")();
    throw nb::type_error(kAsyncRefusal);
  }
  if (is_a(result, "AsyncGeneratorType", async_generator)) {
    throw nb::type_error(kAsyncRefusal);
  }
  if (is_a(result, "GeneratorType", generator)) {
    throw nb::type_error(kGeneratorRefusal);
  }
}

}  // namespace uncuda::bindings
