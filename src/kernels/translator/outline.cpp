#include "kernels/translator/outline.h"

#include <algorithm>

namespace uncuda::kernels {
namespace {

bool names_function(const Tokens& tokens, Index at) {
  return tokens[at].is_name() && tokens[at + 1] == "(" &&
         !tokens[at].is_any(
             {"__attribute__", "alignas", "decltype", "noexcept", "sizeof",
              "requires", "static_assert", "operator", "void"});
}

// It ends with a semicolon or its braces.
Definition read_definition(const Tokens& tokens, Index at) {
  Definition definition{{at, at}};
  for (; at < tokens.size() && !tokens[at].is_any({";", "{", "}"});
       at = tokens.after(at)) {
    const Token& token = tokens[at];
    definition.is_kernel = definition.is_kernel || token == "__global__";
    if (token == "(" &&
        (names_function(tokens, at - 1) || tokens[at - 1] == ">")) {
      definition.parameters = {at + 1, std::max(token.partner, at + 1)};
    }
  }
  definition.has_body = tokens[at] == "{" && tokens[at].partner > at;
  if (definition.has_body) {
    definition.body = {at + 1, tokens[at].partner};
  }
  definition.whole.end = std::min(tokens.after(at), tokens.size());
  return definition;
}

}  // namespace

std::vector<Definition> outline(const Tokens& tokens) {
  std::vector<Definition> definitions;
  for (Index at = 0; at < tokens.size();) {
    const Index brace = tokens.find({at, tokens.size()}, {"{", ";", "}"});
    const bool opens_scope =
        tokens[brace] == "{" && (tokens.contains({at, at + 2}, {"namespace"}) ||
                                 (tokens[at] == "extern" && brace == at + 2));
    if (opens_scope) {
      at = brace + 1;
      continue;
    }
    at = definitions.emplace_back(read_definition(tokens, at)).whole.end;
  }
  return definitions;
}

}  // namespace uncuda::kernels
