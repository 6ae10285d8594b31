#include "kernels/translator/children.h"

#include <set>
#include <utility>

#include "kernels/translator/launches.h"
#include "kernels/translator/outline.h"

namespace uncuda::kernels {
namespace {

constexpr const char* kCopyPrefix = "__device_stub__";

// The `k` of `a::k<b>`.
Index name_of_callee(const Tokens& tokens, Range callee) {
  Index name = callee.begin + (tokens[callee.begin] == "::" ? 1 : 0);
  while (tokens[name + 1] == "::") {
    name += 2;
  }
  return name;
}

// Returns the kernel's name.
std::string_view rewrite_launch(Tokens& tokens, Index at, Range inside) {
  const Index arguments = inside.end + 3;
  const Index kernel = tokens.start_of_callee(at);
  const Index name = name_of_callee(tokens, {kernel, at});
  tokens.edit(name).insert(0, kCopyPrefix);
  tokens.edit(kernel).insert(
      0, " ::uncuda::kernels::Child(" + tokens.spell(inside) + ").after((" +
             tokens.marker(kernel));
  tokens.replace({at, arguments}, "");
  tokens.edit(tokens[arguments].partner) += ", 0))";
  return tokens[name].text;
}

// The copy comes first, since a kernel may launch itself.
void copy_if_among(
    Tokens& tokens, const Definition& kernel,
    const std::set<std::string_view>& names) {
  const Index qualifier = tokens.find(kernel.whole, {"__global__"});
  Index name = qualifier;
  while (name < kernel.whole.end && !(names.contains(tokens[name].text) &&
                                      tokens[name + 1].is_any({"(", "<"}))) {
    name = tokens.after(name);
  }
  if (name >= kernel.whole.end) {
    return;
  }
  const std::string own_qualifier =
      std::exchange(tokens.edit(qualifier), "__attribute__((device))");
  const std::string own_name = tokens.edit(name);
  tokens.edit(name).insert(0, kCopyPrefix);
  const std::string copy = tokens.spell(kernel.whole);
  tokens.edit(qualifier) = own_qualifier;
  tokens.edit(name) = own_name;
  const Index first = kernel.whole.begin;
  tokens.edit(first).insert(0, copy + tokens.marker(first));
}

}  // namespace

void rewrite_child_launches(Tokens& tokens) {
  std::set<std::string_view> names;
  for (Index at = tokens.size(); at-- != 0;) {
    if (const auto inside = launch_at(tokens, at);
        inside && is_in_device_code(tokens, at)) {
      names.insert(rewrite_launch(tokens, at, *inside));
    }
  }
  if (names.empty()) {
    return;
  }
  for (const Definition& definition : outline(tokens)) {
    if (definition.is_kernel) {
      copy_if_among(tokens, definition, names);
    }
  }
}

}  // namespace uncuda::kernels
