#include "bindings/origins.h"

#include <algorithm>
#include <string_view>

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

std::string in_bytes(const nb::object& text) {
  const auto encoded =
      nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(text.ptr()));
  if (!encoded.is_valid()) {
    PyErr_Clear();
    return "";
  }
  return encoded.c_str();
}

std::string file_of(nb::handle code) {
  return in_bytes(code.attr("co_filename"));
}

bool fits_pattern(std::string_view pattern, std::string_view text) {
  while (!pattern.empty() && pattern[0] != '*') {
    const bool is_quoted = pattern.size() > 2 && pattern[0] == '[';
    if (!text.starts_with(pattern[is_quoted ? 1 : 0])) {
      return false;
    }
    pattern.remove_prefix(is_quoted ? 3 : 1);
    text.remove_prefix(1);
  }
  if (pattern.empty()) {
    return text.empty();
  }
  for (std::size_t skipped = 0; skipped <= text.size(); ++skipped) {
    if (fits_pattern(pattern.substr(1), text.substr(skipped))) {
      return true;
    }
  }
  return false;
}

}  // namespace

Origins::Origins(OriginRules rules, NameSite name_site)
    : rules_(std::move(rules)), name_site_(std::move(name_site)) {
  for (const auto& module : rules_.machinery) {
    blamed_.set(module, redirect::View::kTruth);
  }
}

const Origins::Function& Origins::function_of(nb::handle frame) {
  const nb::object code = code_of(frame);
  if (const auto known = functions_.find(code.ptr());
      known != functions_.end()) {
    return known->second;
  }
  const std::string module(module_named_in(globals_of(frame)));
  const std::string file = file_of(code);
  Function function{code, Author::kUser, std::nullopt};
  const bool is_generated = file.starts_with('<') && module != "__main__";
  if (is_generated || blamed_.view_of(module) != redirect::View::kCuda) {
    function.author = Author::kMachinery;
  } else if (std::ranges::any_of(rules_.libraries, [&](const auto& pattern) {
               return fits_pattern(pattern, file);
             })) {
    function.author = Author::kLibrary;
  }
  const std::string name = module + ':' + in_bytes(code.attr("co_name"));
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
      line = {function.code.ptr(), line_of(frame)};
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
    follow(main_thread_.frame(), trail);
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
