#include "kernels/translator/rewrites.h"

#include <set>

namespace uncuda::kernels {
namespace {

// Looks no further than this for the rest of a construct.
constexpr Index kReach = 2000;

Range statement_around(const Tokens& tokens, Index at, Range within) {
  Index begin = at;
  while (begin > within.begin && at - begin < kReach &&
         !tokens[begin - 1].is_any({";", "{", "}"})) {
    --begin;
  }
  return {begin, tokens.find({at, std::min(within.end, at + kReach)}, {";"})};
}

// `extern T name[]` becomes a reference to the block's buffer.
void bind_to_dynamic(Tokens& tokens, Range statement) {
  for (Index at = statement.begin + 1; at < statement.end;
       at = tokens.after(at)) {
    if (tokens[at] == "[" && tokens[at - 1].is_name()) {
      tokens.edit(at - 1) = "(&" + std::string(tokens[at - 1].text) + ")";
    }
    if (tokens[at] == "[" && tokens[tokens.after(at)].is_any({",", ";"})) {
      tokens.edit(tokens.after(at) - 1) +=
          " = ::uncuda::kernels::DynamicShared()";
    }
  }
}

// Whether the condition of the `if` here reads one of these arrays.
bool condition_reads(
    const Tokens& tokens, Index at, const std::set<std::string_view>& arrays) {
  const Index end = std::min(tokens.after(at + 1), at + kReach);
  for (; at < end; ++at) {
    if (arrays.contains(tokens[at].text) && tokens[at + 1] == "[") {
      return true;
    }
  }
  return false;
}

// What follows the `if` here and its `else` branches.
Index after_branches(const Tokens& tokens, Index at, Range body) {
  do {
    const Index last = tokens.find({at, body.end}, {"{", ";"});
    at = std::min(tokens.after(last), body.end);
  } while (at < body.end && tokens[at] == "else");
  return at;
}

// What follows `name[i]` or `*name`, if a statement starts here with one that
// is volatile; or else 0. A store by `*name` is left alone unless it reads
// another volatile, since it may be under a lock for which other lanes spin.
Index after_volatile_target(
    const Tokens& tokens, Index at, const std::set<std::string_view>& arrays) {
  if (!tokens[at - 1].is_any({";", "{", "}", ")", "else"})) {
    return 0;
  }
  Index after = at + 1;
  if (arrays.contains(tokens[at].text) && tokens[after] == "[") {
    while (tokens[after] == "[") {
      after = tokens.after(after);
    }
    return after;
  }
  const Token& name = tokens[at + (tokens[after] == "(" ? 2 : 1)];
  if (tokens[at] != "*" || !arrays.contains(name.text)) {
    return 0;
  }
  after = tokens.after(after);
  const Index end = tokens.find({after, after + kReach}, {";"});
  for (Index word = after; word < end; ++word) {
    if (arrays.contains(tokens[word].text) &&
        (tokens[word] != name.text || tokens[word + 1] == "[" ||
         tokens[word - 1] == "(")) {
      return after;
    }
  }
  return 0;
}

// The expression, if the statement here reads `s[0]` just after a barrier.
Range broadcast_at(const Tokens& tokens, Index at) {
  const Index barrier = at - (tokens[at - 1] == "}" ? 5 : 4);
  if (at < 5 || tokens[barrier] != "__syncthreads" || !tokens[at].is_name()) {
    return {};
  }
  Index sign = at;
  while (tokens[sign].is_name() && tokens[sign] != "return") {
    ++sign;
  }
  if (!tokens[sign].is_any({"=", "return"}) || tokens[sign + 1] == "{") {
    return {};
  }
  const Index end = tokens.find(
      {sign, std::min(sign + kReach, tokens.size())}, {";", ",", "}"});
  for (Index word = sign; word < end && tokens[end] == ";"; ++word) {
    if (tokens[word] == "[" && tokens[word + 1] == "0" &&
        tokens[word + 2] == "]") {
      return {sign + 1, end};
    }
  }
  return {};
}

}  // namespace

void rewrite_shared(Tokens& tokens, const Definition& definition) {
  for (Index at = definition.whole.begin; at < definition.whole.end; ++at) {
    if (tokens[at] != "__shared__") {
      continue;
    }
    const Range statement = statement_around(tokens, at, definition.whole);
    const bool is_dynamic = tokens.contains(statement, {"extern"});
    tokens.edit(at) =
        is_dynamic && definition.has_body ? "" : "static thread_local";
    for (Index word = statement.begin; word < statement.end;
         word = tokens.after(word)) {
      if (tokens[word].is_any({"extern", "static"})) {
        tokens.edit(word).clear();
      } else if (
          tokens[word] == "alignas" && tokens[word + 1].partner > word + 1) {
        // C++ allows that only at the start.
        tokens.edit(word) = "__attribute__((aligned";
        tokens.edit(tokens[word + 1].partner) += "))";
      }
    }
    if (is_dynamic) {
      bind_to_dynamic(tokens, statement);
    }
    at = std::max(at, statement.end);
  }
}

bool rewrite_lockstep(Tokens& tokens, const Definition& definition) {
  std::set<std::string_view> arrays;
  bool has_rewritten = false;
  for (Index at = definition.whole.begin; at < definition.body.end; ++at) {
    if (tokens[at] == "volatile" &&
        !tokens[at - 1].is_any({"(", "<", "asm", "__asm__"})) {
      arrays.insert(
          tokens[tokens.find({at, at + 12}, {"[", "=", ",", ")", ";"}) - 1]
              .text);
    } else if (tokens[at] == "volatile" && at <= definition.parameters.end) {
      arrays.insert(
          tokens[tokens.find({at, at + 12}, {"[", ",", ")"}) - 1].text);
    }
    // Lanes that skip the branch wait for those that take it.
    if (definition.has_body && at >= definition.body.begin &&
        tokens[at] == "if" && tokens[at + 1] == "(" &&
        tokens[at - 1].is_any({";", "{", "}"}) &&
        condition_reads(tokens, at, arrays)) {
      const Index next = after_branches(tokens, at, definition.body);
      tokens.edit(next).insert(
          0, "::uncuda::kernels::keep_step(" + std::to_string(next) + ");");
      has_rewritten = true;
    }
    const Index assignment = after_volatile_target(tokens, at, arrays);
    if (assignment == 0) {
      continue;
    }
    const Index end = statement_around(tokens, assignment, definition.body).end;
    if (tokens[assignment].is_any({"=", "+=", "-=", "*=", "&=", "|=", "^="}) &&
        tokens[end] == ";") {
      // The sites are numbered in program order, which is the order of waking.
      tokens.edit(assignment) += " ::uncuda::kernels::after_all_read(" +
                                 std::to_string(assignment) + ", (";
      tokens.edit(end) =
          ")), ::uncuda::kernels::keep_step(" + std::to_string(end) + ");";
      has_rewritten = true;
      at = end;
    }
  }
  return has_rewritten;
}

void rewrite_broadcasts(Tokens& tokens, Range body) {
  for (Index at = body.begin; at < body.end; ++at) {
    if (const Range read = broadcast_at(tokens, at); read.begin != read.end) {
      tokens.edit(read.begin - 1) +=
          " ::uncuda::kernels::after_all_read(" + std::to_string(at) + ", (";
      tokens.edit(read.end).insert(0, "))");
    }
  }
}

}  // namespace uncuda::kernels
