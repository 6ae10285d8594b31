#include "bindings/origins.h"

#include <fnmatch.h>
#include <frameobject.h>

#include <algorithm>

#include "bindings/caller.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

std::string in_bytes(PyObject* text) {
  const auto encoded = nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(text));
  if (!encoded.is_valid()) {
    PyErr_Clear();
    return "";
  }
  return encoded.c_str();
}

std::string file_of(PyObject* code) {
  return in_bytes(reinterpret_cast<PyCodeObject*>(code)->co_filename);
}

bool fits_pattern(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

// Null on that thread itself. It is the oldest, and so the last of the list.
nb::object frame_of_main_thread() {
  PyThreadState* thread = PyThreadState_Get();
  if (PyThreadState_Next(thread) == nullptr) {
    return {};
  }
  while (PyThreadState* older = PyThreadState_Next(thread)) {
    thread = older;
  }
  return nb::steal(reinterpret_cast<PyObject*>(PyThreadState_GetFrame(thread)));
}

}  // namespace

Origins::Origins(OriginRules rules, NameSite name_site)
    : rules_(std::move(rules)), name_site_(std::move(name_site)) {
  for (const auto& module : rules_.machinery) {
    blamed_.set(module, redirect::View::kTruth);
  }
}

const Origins::Function& Origins::function_of(nb::handle frame) {
  PyCodeObject* raw =
      PyFrame_GetCode(reinterpret_cast<PyFrameObject*>(frame.ptr()));
  const nb::object code = nb::steal(reinterpret_cast<PyObject*>(raw));
  if (const auto known = functions_.find(code.ptr());
      known != functions_.end()) {
    return known->second;
  }
  const std::string module(module_of(frame));
  const std::string file = file_of(code.ptr());
  Function function{code, Author::kUser, std::nullopt};
  const bool is_generated = file.starts_with('<') && module != "__main__";
  if (is_generated || blamed_.view_of(module) != redirect::View::kCuda) {
    function.author = Author::kMachinery;
  } else if (std::ranges::any_of(rules_.libraries, [&](const auto& pattern) {
               return fits_pattern(pattern, file);
             })) {
    function.author = Author::kLibrary;
  }
  const std::string name = module + ':' + in_bytes(raw->co_name);
  for (const auto& [pattern, role] : rules_.roles) {
    if (fits_pattern(pattern, name)) {
      function.role = role;
      break;
    }
  }
  return functions_.emplace(code.ptr(), std::move(function)).first->second;
}

void Origins::follow(nb::object frame, Trail& trail) {
  for (; frame.is_valid() &&
         !((trail.role || rules_.roles.empty()) && trail.user.first != nullptr);
       frame = frame_before(frame)) {
    const Function& function = function_of(frame);
    if (!trail.role) {
      trail.role = function.role;
    }
    Line& line = function.author == Author::kUser ? trail.user : trail.library;
    if (function.author != Author::kMachinery && line.first == nullptr &&
        trail.user.first == nullptr) {
      line = {
          function.code.ptr(),
          PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()))};
    }
  }
}

sim::Origin Origins::current() {
  // Making a frame's object could otherwise start a collection, and so free
  // tensors, in the middle of an operator.
  const bool collects = PyGC_Disable() != 0;
  Trail trail;
  follow(current_frame(), trail);
  // A library's worker, such as one that loads weights, serves the main thread.
  if (trail.user.first == nullptr) {
    follow(frame_of_main_thread(), trail);
  }
  if (collects) {
    PyGC_Enable();
  }
  const auto [site, is_new] = sites_.try_emplace({trail.library, trail.user});
  if (is_new) {
    const auto name = [](Line line) {
      return line.first == nullptr
                 ? ""
                 : file_of(line.first) + ':' + std::to_string(line.second);
    };
    site->second = name_site_(name(trail.library) + '\n' + name(trail.user));
  }
  return {site->second, trail.role.value_or(sim::Role::kOther)};
}

}  // namespace uncuda::bindings
