#include "kernels/translator/lifetimes.h"

#include <algorithm>

namespace uncuda::kernels {
namespace {

// Whether a pointer into the variable may be taken in `range`.
bool may_escape(const Tokens& tokens, const Declarator& it, Range range) {
  const auto after_subscripts = [&](Index at, int& count) {
    for (; tokens[at] == "["; at = tokens.after(at)) {
      ++count;
    }
    return at;
  };
  int rank = 0;
  after_subscripts(it.name + 1, rank);
  const bool is_pointer = rank == 0 && it.own.begin != it.name;
  for (Index at = range.begin; at < range.end; ++at) {
    if (tokens[at] != tokens[it.name].text) {
      continue;
    }
    int subscripts = 0;
    const Index next = after_subscripts(at + 1, subscripts);
    const bool is_addressed = tokens[at - 1] == "&" ||
                              (tokens[at - 1] == "(" && tokens[at - 2] == "&");
    // What it is passed to may keep a reference.
    const bool is_argument = tokens[at - 1].is_any({"(", ",", "{"}) &&
                             tokens[next].is_any({")", ",", "}"});
    // A member may be an array, unless it is a vector's.
    const bool names_member = tokens[next] == "." &&
                              !tokens[next + 1].is_any({"x", "y", "z", "w"}) &&
                              tokens[next + 2] != "[";
    if (subscripts < rank || ((is_addressed || is_argument || names_member) &&
                              !(is_pointer && subscripts != 0))) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::set<std::string_view> outliving(
    const Tokens& tokens, const Variables& variables,
    std::span<const Statement> statements, Range later) {
  std::set<std::string_view> names;
  std::vector<Range> computed_again;
  for (auto at = statements.rbegin();
       later.begin != later.end && at != statements.rend(); ++at) {
    auto declarators = at->kind == Statement::kSimple
                           ? declarators_of(tokens, at->head)
                           : std::vector<Declarator>();
    std::ranges::reverse(declarators);
    for (const Declarator& it : declarators) {
      const std::string_view name = tokens[it.name].text;
      const auto mentions = [&](Range range) {
        return tokens.contains(range, {name});
      };
      if (mentions(later) || std::ranges::any_of(computed_again, mentions) ||
          may_escape(tokens, it, {it.own.end, later.begin})) {
        names.insert(name);
        if (variables.of(name) != Spread::kVarying) {
          computed_again.push_back(it.value);
        }
      }
    }
  }
  return names;
}

}  // namespace uncuda::kernels
