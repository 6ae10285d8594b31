#include "kernels/translator/launches.h"

namespace uncuda::kernels {
namespace {

// In tokens outside its brackets.
constexpr int kLongestConfiguration = 500;

// What follows three `<`, or else 0.
Index after_opening(const Tokens& tokens, Index at) {
  if (tokens[at - 1].is_any({"operator", "<", "<<"})) {
    return 0;
  }
  std::size_t length = 0;
  while (length < 3 && tokens[at].is_any({"<", "<<", "<<<"})) {
    length += tokens[at++].text.size();
  }
  return length == 3 ? at : 0;
}

bool closes(const Tokens& tokens, Index at) {
  return tokens[at] == ">" && tokens[at + 1] == ">" && tokens[at + 2] == ">" &&
         tokens[at + 3] == "(" && tokens[at + 3].partner > at + 3;
}

}  // namespace

std::optional<Range> launch_at(const Tokens& tokens, Index at) {
  const Index begin = after_opening(tokens, at);
  if (begin == 0) {
    return {};
  }
  // `f<A<B<int>>>(x)` looks like the end, so templates are counted. If a
  // comparison upsets the count, the first candidate is taken.
  std::optional<Range> first;
  int open_templates = 0;
  at = begin;
  for (int step = 0; step < kLongestConfiguration &&
                     !tokens[at].is_any({";", ")", "}", ""}) &&
                     after_opening(tokens, at) == 0;
       ++step, at = tokens.after(at)) {
    if (closes(tokens, at) && open_templates <= 0) {
      return Range{begin, at};
    }
    if (closes(tokens, at) && !first) {
      first = {begin, at};
    }
    open_templates += tokens[at] == "<" ? 1 : 0;
    open_templates -= tokens[at] == ">" ? 1 : 0;
  }
  return first;
}

void join_launch_brackets(Tokens& tokens) {
  for (Index at = 0; at < tokens.size(); ++at) {
    if (const auto inside = launch_at(tokens, at)) {
      tokens.replace({at, inside->begin}, "<<<");
      tokens.replace(
          {inside->end, inside->end + 3},
          tokens[inside->end - 1] == ">" ? " >>>" : ">>>");
      for (Index size = inside->begin; size < inside->end;
           size = tokens.find({size, inside->end}, {","}) + 1) {
        if (tokens[size] == "{") {
          tokens.edit(size).insert(0, " ::dim3");
        }
      }
    }
  }
}

// From the last, so that one in a configuration is done before that is copied.
void rewrite_launches(Tokens& tokens) {
  for (Index at = tokens.size(); at-- != 0;) {
    if (const auto inside = launch_at(tokens, at)) {
      const Index arguments = inside->end + 3;
      const Index close = tokens[arguments].partner;
      const Index kernel = tokens.start_of_callee(at);
      tokens.edit(kernel).insert(
          0, " ::uncuda::kernels::Configured(" + tokens.spell(*inside) +
                 ").after((" + tokens.marker(kernel));
      tokens.replace({at, arguments}, "");
      tokens.edit(close) += ", 0))";
    }
  }
}

}  // namespace uncuda::kernels
