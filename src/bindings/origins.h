// Reads from the Python stack which lines ask for memory, and what for. Needs
// the GIL, and once made runs no Python code but audit hooks.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "bindings/frames.h"
#include "redirect/audience.h"
#include "sim/memory_observer.h"

namespace uncuda::bindings {

// A thread that Python does not know has no frames to ask.
inline bool is_pythons_thread() {
  return Py_IsInitialized() != 0 && PyGILState_GetThisThreadState() != nullptr;
}

// In a pattern, `*` is any text, and `[c]` is the character c.
struct OriginRules {
  // Modules that are never blamed for memory.
  std::vector<std::string> machinery;
  // Patterns for the files that are not the user's own.
  std::vector<std::string> libraries;
  // Patterns for "module:function", of which the first that matches
  // counts. The innermost function that has a role gives it to the memory.
  std::vector<std::pair<std::string, sim::Role>> roles;
};

class Origins {
 public:
  // A site is named "library:line\nuser:line",
  // where either part may be empty.
  using NameSite = std::function<std::uint32_t(const std::string&)>;
  Origins(OriginRules rules, NameSite name_site);

  sim::Origin current();

 private:
  enum class Author : std::uint8_t { kMachinery, kLibrary, kUser };
  struct Function {
    // Holding the code keeps its address from being used again.
    nanobind::object code;
    Author author;
    std::optional<sim::Role> role;
  };
  // The code is null if there is no such line.
  using Line = std::pair<PyObject*, int>;
  struct Trail {
    Line library;
    Line user;
    std::optional<sim::Role> role;
  };

  const Function& function_of(nanobind::handle frame);
  void follow(nanobind::object frame, Trail& trail);

  OriginRules rules_;
  NameSite name_site_;
  MainThread main_thread_;
  // Modules with the truth are machinery.
  redirect::Audience blamed_{redirect::View::kCuda};
  std::unordered_map<PyObject*, Function> functions_;
  std::map<std::pair<Line, Line>, std::uint32_t> sites_;
};

}  // namespace uncuda::bindings
