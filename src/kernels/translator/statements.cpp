#include "kernels/translator/statements.h"

namespace uncuda::kernels {
namespace {

constexpr int kDeepest = 64;

// After the `>` that closes the `<` here, or 0.
Index after_template_arguments(const Tokens& tokens, Index at, Index end) {
  for (int depth = 0; at < end; at = tokens.after(at)) {
    depth += tokens[at] == "<" ? 1 : 0;
    if (tokens[at] == ">" && --depth == 0) {
      return at + 1;
    }
  }
  return 0;
}

// After the specifiers and the type that start here, or 0.
Index after_type(const Tokens& tokens, Range range) {
  bool has_type = false;
  Index at = range.begin;
  while (at < range.end) {
    const Token& token = tokens[at];
    if (token.is_any({"__attribute__", "alignas"})) {
      at = tokens.after(at + 1);
    } else if (
        token.is_any(
            {"const", "constexpr", "volatile", "static", "extern", "register",
             "__shared__", "typename", "struct", "template", "::"})) {
      has_type = has_type && token != "::";
      ++at;
    } else if (
        token.is_any(
            {"unsigned", "signed", "short", "long", "int", "char", "double"})) {
      has_type = true;
      ++at;
    } else if (token.is_name() && !has_type) {
      has_type = true;
      at = tokens[at + 1] == "<"
               ? after_template_arguments(tokens, at + 1, range.end)
               : at + 1;
      if (at == 0) {
        return 0;
      }
    } else {
      break;
    }
  }
  return has_type ? at : 0;
}

// Whether a declarator can start here, as against the rest of `f<a, b>(c)`.
bool starts_declarator(const Tokens& tokens, Index at) {
  return tokens[at].is_any({"*", "&"}) ||
         (tokens[at].is_name() &&
          tokens[at + 1].is_any({"=", ",", ";", "[", "{"}));
}

class Parser {
 public:
  explicit Parser(const Tokens& tokens) : tokens_(tokens) {}

  bool parse_all(Range range, int depth, std::vector<Statement>& statements) {
    while (range.begin < range.end) {
      if (!parse(range, depth, statements)) {
        return false;
      }
    }
    return true;
  }

 private:
  bool take_head(Range& rest, Statement& statement) const {
    rest.begin += tokens_[rest.begin + 1] == "constexpr" ? 2 : 1;
    const Token& open = tokens_[rest.begin];
    statement.head = {rest.begin + 1, open.partner};
    const bool is_whole =
        open == "(" && open.partner > rest.begin && open.partner < rest.end;
    rest.begin = open.partner + 1;
    return is_whole;
  }

  // Takes one statement off the front of `rest`.
  bool parse(Range& rest, int depth, std::vector<Statement>& statements) {
    static const std::map<std::string_view, Statement::Kind> kKinds{
        {"{", Statement::kBlock}, {"if", Statement::kIf},
        {"for", Statement::kFor}, {"while", Statement::kWhile},
        {"do", Statement::kDo},   {"switch", Statement::kSwitch}};
    if (rest.begin >= rest.end || ++depth > kDeepest) {
      return false;
    }
    const Index start = rest.begin;
    const auto known = kKinds.find(tokens_[start].text);
    Statement statement{
        known == kKinds.end() ? Statement::kSimple : known->second, {}};
    auto& children = statement.children;
    bool is_sound = true;
    switch (statement.kind) {
      case Statement::kSimple:
        statement.head = {start, tokens_.find(rest, {";"})};
        rest.begin = statement.head.end + 1;
        break;
      case Statement::kBlock:
        rest.begin = tokens_.after(start);
        is_sound = rest.begin > start + 1 &&
                   parse_all({start + 1, rest.begin - 1}, depth, children);
        break;
      case Statement::kSwitch:
        is_sound = take_head(rest, statement) && tokens_[rest.begin] == "{";
        rest.begin = tokens_.after(rest.begin);
        break;
      case Statement::kDo:
        ++rest.begin;
        is_sound = parse(rest, depth, children) && take_head(rest, statement);
        ++rest.begin;
        break;
      default:
        is_sound = take_head(rest, statement) && parse(rest, depth, children);
        if (is_sound && statement.kind == Statement::kIf &&
            tokens_[rest.begin] == "else") {
          ++rest.begin;
          is_sound = parse(rest, depth, children);
        }
    }
    statement.whole = {start, rest.begin};
    statements.push_back(std::move(statement));
    return is_sound && rest.begin <= rest.end;
  }

  const Tokens& tokens_;
};

}  // namespace

std::vector<Declarator> declarators_of(const Tokens& tokens, Range statement) {
  const bool is_other = tokens[statement.begin].is_any(
      {"return", "goto", "delete", "throw", "using", "typedef", "namespace"});
  Index at = is_other ? 0 : after_type(tokens, statement);
  const Range type{statement.begin, at};
  std::vector<Declarator> declarators;
  while (at != 0 && at < statement.end) {
    Declarator declarator{type, {at, at}};
    for (; tokens[at].is_any(
             {"*", "&", "&&", "const", "volatile", "__restrict__",
              "__restrict"});
         ++at) {
      declarator.is_reference =
          declarator.is_reference || tokens[at].is_any({"&", "&&"});
    }
    declarator.name = at;
    if (at >= statement.end || !tokens[at].is_name() ||
        (at + 1 < statement.end &&
         !tokens[at + 1].is_any({"=", ",", "[", "(", "{", "__attribute__"}))) {
      return {};
    }
    do {
      at = tokens.find({at + 1, statement.end}, {","});
    } while (at < statement.end && !starts_declarator(tokens, at + 1));
    declarator.own.end = at++;
    if (tokens[declarator.name + 1] == "=") {
      declarator.value = {declarator.name + 2, declarator.own.end};
    }
    declarators.push_back(declarator);
  }
  return declarators;
}

std::vector<Range> parameters_of(const Tokens& tokens, Range list) {
  std::vector<Range> parameters;
  for (Index at = list.begin; at < list.end; ++at) {
    const Index begin = at;
    while (at < list.end && tokens[at] != ",") {
      const Index skipped = tokens[at] == "<"
                                ? after_template_arguments(tokens, at, list.end)
                                : 0;
      at = skipped != 0 ? skipped : tokens.after(at);
    }
    parameters.push_back({begin, std::min(at, list.end)});
  }
  return parameters;
}

std::optional<std::vector<Statement>> parse_statements(
    const Tokens& tokens, Range range) {
  std::vector<Statement> statements;
  if (!Parser(tokens).parse_all(range, 0, statements)) {
    return std::nullopt;
  }
  return statements;
}

}  // namespace uncuda::kernels
