#include "kernels/translator/outline.h"

#include <algorithm>

namespace uncuda::kernels {
namespace {

bool is_waiting_intrinsic(const Token& token) {
  const auto starts = [&](std::string_view start) {
    return token.text.starts_with(start);
  };
  return (starts("__") &&
          (token.text.ends_with("_sync") ||
           std::ranges::any_of(
               Words{"__sync", "__shfl", "__activemask"}, starts) ||
           token.is_any({"__ballot", "__all", "__any"})) &&
          !starts("__sync_")) ||
         token.is_any(
             {"this_thread_block", "this_grid", "this_thread",
              "coalesced_threads", "tiled_partition", "thread_block",
              "thread_block_tile", "thread_group"});
}

bool names_function(const Tokens& tokens, Index at) {
  return tokens[at].is_name() && tokens[at + 1] == "(" &&
         !tokens[at].is_any(
             {"__attribute__", "alignas", "decltype", "noexcept", "sizeof",
              "requires", "static_assert", "operator", "void"});
}

void add_members(const Tokens& tokens, Definition& definition) {
  for (Index at = definition.body.begin; at < definition.body.end;
       at = tokens.after(at)) {
    if (names_function(tokens, at)) {
      definition.names.push_back(tokens[at].text);
    }
  }
}

// For clang, `__global__` is a macro for an attribute.
bool marks_kernel(const Tokens& tokens, Index at) {
  return tokens[at] == "__global__" ||
         (tokens[at] == "__attribute__" &&
          tokens[at + 3].is_any({"global", "__global__"}));
}

// It ends with a semicolon or its braces.
Definition read_definition(const Tokens& tokens, Index at) {
  Definition definition{{at, at}};
  bool is_class = false;
  for (; at < tokens.size() && !tokens[at].is_any({";", "{", "}"});
       at = tokens.after(at)) {
    const Token& token = tokens[at];
    definition.is_kernel = definition.is_kernel || marks_kernel(tokens, at);
    if (token == "(" &&
        (names_function(tokens, at - 1) || tokens[at - 1] == ">")) {
      definition.parameters = {at + 1, std::max(token.partner, at + 1)};
    }
    const bool opens_class = token.is_any({"struct", "class", "using"}) &&
                             !tokens[at - 1].is_any({"<", ","});
    is_class = is_class || opens_class;
    if (opens_class && tokens[at + 1] != "namespace") {
      definition.names.push_back(tokens[at + 1].text);
    } else if (
        names_function(tokens, at) ||
        (token.is_name() && tokens[at + 1] == "=")) {
      definition.names.push_back(token.text);
    }
  }
  definition.has_body = tokens[at] == "{" && tokens[at].partner > at;
  if (definition.has_body) {
    definition.body = {at + 1, tokens[at].partner};
  }
  if (is_class) {
    add_members(tokens, definition);
  }
  definition.whole.end = std::min(tokens.after(at), tokens.size());
  return definition;
}

}  // namespace

Outline::Outline(const Tokens& tokens) {
  for (Index at = 0; at < tokens.size();) {
    const Index brace = tokens.find({at, tokens.size()}, {"{", ";", "}"});
    const bool opens_scope =
        tokens[brace] == "{" && (tokens.contains({at, at + 2}, {"namespace"}) ||
                                 (tokens[at] == "extern" && brace == at + 2));
    if (opens_scope) {
      at = brace + 1;
      continue;
    }
    const Definition& added =
        definitions.emplace_back(read_definition(tokens, at));
    shares_indices = shares_indices ||
                     (!added.is_kernel &&
                      tokens.contains(added.whole, {"threadIdx", "blockIdx"}));
    has_kernels = has_kernels || added.is_kernel;
    at = added.whole.end;
  }
}

void Outline::find_waiting(const Tokens& tokens, const std::set<Index>& known) {
  std::map<std::string_view, std::vector<const Definition*>> users;
  std::set<std::string_view> defined;
  std::vector<std::string_view> found;
  for (Index at = 0; at < tokens.size(); ++at) {
    if (is_waiting_intrinsic(tokens[at])) {
      found.push_back(tokens[at].text);
    }
  }
  for (const Definition& definition : definitions) {
    const auto& names = definition.names;
    if (definition.has_body) {
      defined.insert(names.begin(), names.end());
    }
    if (known.contains(definition.whole.begin)) {
      found.insert(found.end(), names.begin(), names.end());
    }
    for (Index at = definition.whole.begin;
         !definition.is_kernel && at < definition.whole.end; ++at) {
      if (tokens[at].is_name()) {
        users[tokens[at].text].push_back(&definition);
      }
    }
  }
  // A function of another file may do anything.
  for (const Definition& definition : definitions) {
    const bool is_prototype = definition.parameters.begin != 0 &&
                              !definition.has_body &&
                              !tokens.contains(definition.whole, {"="});
    if (is_prototype && !definition.names.empty() &&
        !defined.contains(definition.names[0])) {
      found.push_back(definition.names[0]);
    }
  }
  std::set<const Definition*> visited;
  while (!found.empty()) {
    const std::string_view name = found.back();
    found.pop_back();
    if (!waiting.insert(name).second) {
      continue;
    }
    for (const Definition* user : users[name]) {
      if (visited.insert(user).second) {
        found.insert(found.end(), user->names.begin(), user->names.end());
      }
    }
  }
}

}  // namespace uncuda::kernels
