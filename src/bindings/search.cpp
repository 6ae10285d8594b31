#include "bindings/search.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bitset>
#include <cctype>

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

// Where any of `words` stands whole, or any of `parts` stands at all. Each has
// at least two bytes.
std::vector<std::size_t> find_any(
    const nb::bytes& bytes, const std::vector<std::string>& words,
    const std::vector<std::string>& parts) {
  // Python ends it with a NUL.
  const auto* text = static_cast<const unsigned char*>(bytes.data());
  const std::string_view view(bytes.c_str(), bytes.size());
  std::bitset<1 << 16> beginnings;
  for (const auto* list : {&words, &parts}) {
    for (const std::string& sought : *list) {
      beginnings.set(
          (static_cast<unsigned char>(sought.at(0)) << 8) |
          static_cast<unsigned char>(sought.at(1)));
    }
  }
  const auto is_in_word = [&](std::size_t at) {
    return at < view.size() && (std::isalnum(text[at]) != 0 || text[at] == '_');
  };
  std::vector<std::size_t> found;
  for (std::size_t at = 0; at < view.size(); ++at) {
    if (!beginnings[(text[at] << 8) | text[at + 1]]) {
      continue;
    }
    const auto is_here = [&](const std::string& sought) {
      return sought[0] == view[at] && view.substr(at).starts_with(sought);
    };
    const auto is_whole = [&](const std::string& word) {
      return is_here(word) && !is_in_word(at + word.size());
    };
    if (std::ranges::any_of(parts, is_here) ||
        (!is_in_word(at - 1) && std::ranges::any_of(words, is_whole))) {
      found.push_back(at);
    }
  }
  return found;
}

}  // namespace

void bind_search(nb::module_& module) {
  module.def("find_any", find_any);
}

}  // namespace uncuda::bindings
