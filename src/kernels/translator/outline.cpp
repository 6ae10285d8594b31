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

// The token before this one, or the start of the brackets that end there.
Index before(const Tokens& tokens, Index at) {
  return std::min(at - 1, tokens[at - 1].partner);
}

// Such as `__device__`, or the attribute that it has become.
bool has_qualifier(const Tokens& tokens, Range head, const std::string& name) {
  const std::string word = "__" + name + "__";
  for (Index at = head.begin; at < head.end; at = tokens.after(at)) {
    if (tokens[at] == word ||
        (tokens[at] == "__attribute__" && tokens[at + 3] == name)) {
      return true;
    }
  }
  return false;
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

bool is_in_device_code(const Tokens& tokens, Index at) {
  while (at != 0) {
    const bool is_enclosing =
        tokens[at - 1] == "{" && tokens[at - 1].partner >= at;
    at = before(tokens, at);
    if (!is_enclosing) {
      continue;
    }
    Range head{at, at};
    while (head.begin != 0 && !tokens[head.begin - 1].is_any({";", "{", "}"})) {
      head.begin = before(tokens, head.begin);
    }
    if (has_qualifier(tokens, head, "host") ||
        tokens[head.begin] == "namespace") {
      return false;
    }
    if (has_qualifier(tokens, head, "global") ||
        has_qualifier(tokens, head, "device")) {
      return true;
    }
  }
  return false;
}

}  // namespace uncuda::kernels
