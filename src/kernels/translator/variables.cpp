#include "kernels/translator/variables.h"

#include <algorithm>

namespace uncuda::kernels {
namespace {

bool assigns(const Token& token) {
  return token.is_any(
      {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++",
       "--"});
}

bool is_type_word(const Token& token) {
  return token.is_any(
             {"int", "unsigned", "long", "short", "float", "double", "bool",
              "auto"}) ||
         token.is_any({"size_t", "ptrdiff_t", "scalar_t", "index_t"}) ||
         (token.text.ends_with("_t") &&
          (token.text.starts_with("int") || token.text.starts_with("uint")));
}

bool is_narrow(const Token& token) {
  return token.is_any({"char", "short", "bool"}) ||
         token.text.ends_with("8_t") || token.text.ends_with("16_t");
}

// Whether a `*` or `&` here has an operand on its left. After `)` it might be a
// cast, as in `(int)*p`.
bool follows_operand(const Tokens& tokens, Index at) {
  const Token& previous = tokens[at - 1];
  if (previous == ")") {
    return !is_type_word(tokens[at - 2]) && tokens[at - 2] != "*" &&
           (previous.partner + 3 != at ||
            tokens[previous.partner - 1].is_name());
  }
  return previous.is_name() || previous.kind == Token::kNumber ||
         previous == "]";
}

}  // namespace

std::vector<Range> clauses_of(const Tokens& tokens, const Statement& loop) {
  const Range head = loop.head;
  const Index first = tokens.find(head, {";"});
  const Index second = tokens.find({first + 1, head.end}, {";"});
  if (second >= head.end) {
    return {};
  }
  return {{head.begin, first}, {first + 1, second}, {second + 1, head.end}};
}

bool has_barrier(const Tokens& tokens, Range range) {
  return tokens.contains(range, {"__syncthreads"});
}

Variables::Variables(
    const Tokens& tokens, const Outline& outline, const Definition& kernel,
    const std::vector<Statement>& body)
    : tokens_(tokens), outline_(outline) {
  for (const Range parameter : parameters_of(tokens, kernel.parameters)) {
    const auto declarators = declarators_of(tokens, parameter);
    knows_all_parameters =
        knows_all_parameters &&
        (!declarators.empty() || parameter.end == parameter.begin + 1);
    for (const Declarator& declarator : declarators) {
      parameters.push_back(declarator);
      raise(tokens[declarator.name].text, Spread::kFixed);
    }
  }
  // Spreads only rise, so this ends.
  do {
    has_changed_ = false;
    for (const Statement& statement : body) {
      visit(statement);
    }
  } while (has_changed_);
}

Spread Variables::of(std::string_view name) const {
  if (name == "threadIdx") {
    return Spread::kDerived;
  }
  if (const auto found = spreads_.find(name); found != spreads_.end()) {
    return found->second;
  }
  // Otherwise a type, a template's parameter or a constant.
  return outline_.variables.contains(name) ? Spread::kVarying : Spread::kFixed;
}

Spread Variables::of(Range expression) const {
  Spread spread = Spread::kFixed;
  for (Index at = expression.begin; at < expression.end; ++at) {
    const Token& token = tokens_[at];
    const Token& previous = tokens_[at - 1];
    const bool is_pure_call =
        is_type_word(previous) ||
        previous.is_any({"sizeof", "min", "max", "if", "while"});
    const bool is_cast =
        previous == ">" &&
        tokens_.contains({at - std::min<Index>(at, 6), at}, {"static_cast"});
    const bool calls = token == "(" && at != expression.begin &&
                       !is_pure_call && !is_cast &&
                       (previous.is_name() || previous == ">" ||
                        (previous == ")" && !is_type_word(tokens_[at - 2])));
    const bool is_unary =
        token.is_any({"*", "&"}) &&
        (at == expression.begin || !follows_operand(tokens_, at));
    if (calls || is_unary || assigns(token) ||
        token.is_any({"[", "->", "{", "new"})) {
      return Spread::kVarying;
    }
    if (token.is_name() && previous != ".") {
      spread = std::max(spread, of(token.text));
    }
  }
  return spread;
}

bool Variables::is_for_block(const Statement& statement) const {
  const Range head = statement.head;
  return statement.kind == Statement::kSimple &&
         (tokens_[head.begin].is_any(
              {"using", "typedef", "static_assert", "namespace", "enum"}) ||
          tokens_.find(head, {"__shared__", "constexpr", "static"}) <
              tokens_.find(head, {"="}));
}

std::vector<std::pair<Index, Range>> Variables::as_updates(
    Range expression) const {
  std::vector<std::pair<Index, Range>> updates;
  for (Index at = expression.begin; at < expression.end;) {
    const Index end = tokens_.find({at, expression.end}, {","});
    const bool is_prefix = tokens_[at].is_any({"++", "--"}) && end == at + 2;
    const Index name = is_prefix ? at + 1 : at;
    if (!spreads_.contains(tokens_[name].text) ||
        !(is_prefix || assigns(tokens_[at + 1]))) {
      return {};
    }
    updates.push_back({name, {at + 2, end}});
    at = end + 1;
  }
  return updates;
}

bool Variables::is_uniform_update(Range expression) const {
  const auto updates = as_updates(expression);
  return !updates.empty() &&
         std::ranges::all_of(updates, [&](const auto& update) {
           return std::max(of(tokens_[update.first].text), of(update.second)) <=
                  Spread::kUniform;
         });
}

bool Variables::is_changed_at(Index at) const {
  const Token& previous = tokens_[at - 1];
  if (previous.is_any({".", "->", "::"})) {
    return false;
  }
  Index next = at + 1;
  while (tokens_[next] == ".") {
    next += 2;
  }
  const bool is_element = tokens_[next].is_any({"[", "->"});
  const bool is_pointee =
      previous == "*" && !tokens_[next].is_any({"++", "--"});
  const Index sign = at - (previous == "(" ? 2 : 1);
  const bool is_addressed =
      tokens_[sign] == "&" && !follows_operand(tokens_, sign);
  // As in `(int&)x`, which the compiler allows of a constant too.
  const bool is_cast_to_reference = previous == ")" && tokens_[at - 2] == "&";
  return (assigns(tokens_[next]) && !is_pointee) ||
         (!is_element && (previous.is_any({"++", "--"}) || is_addressed ||
                          is_cast_to_reference));
}

// A variable of the same name that is declared in the range hides ours.
bool Variables::changes(Range range, std::string_view name) const {
  for (Index at = range.begin; at < range.end; ++at) {
    if (tokens_[at] != name) {
      continue;
    }
    if (is_type_word(tokens_[at - 1])) {
      return false;
    }
    if (is_changed_at(at)) {
      return true;
    }
  }
  return false;
}

// For a `*`. Such a product may wrap around within a row, as hashes do.
bool Variables::may_scale_x(Index at) const {
  const Index left = at - (tokens_[at - 2] == "." ? 3 : 1);
  return tokens_[at - 1] == ")" || tokens_[at + 1] == "(" ||
         of(tokens_[left].text) == Spread::kDerived ||
         of(tokens_[at + 1].text) == Spread::kDerived;
}

// How often `threadIdx.x` enters into it; 2 or more if not linearly.
int Variables::uses_of_x(Range expression, int depth) const {
  int uses = 0;
  bool is_plain = true;
  for (Index at = expression.begin; at < expression.end && uses < 2; ++at) {
    const Token& token = tokens_[at];
    if (token == "threadIdx") {
      uses += tokens_[at + 2].is_any({"y", "z"}) ? 0 : 1;
    } else if (tokens_[at - 1] != "." && of(token.text) == Spread::kDerived) {
      const auto& values = values_.at(token.text);
      const auto [begin, end] = *values.begin();
      uses += values.size() == 1 && depth < 4
                  ? uses_of_x({begin, end}, depth + 1)
                  : 2;
    }
    // Not a call, a cast to a narrow type, or a difference that may wrap
    // around.
    is_plain = is_plain &&
               (token.kind != Token::kSymbol ||
                token.is_any({"+", "*", ".", "(", ")"})) &&
               !(token.is_name() && tokens_[at + 1] == "(") &&
               !is_narrow(token) && !(token == "*" && may_scale_x(at));
  }
  return uses == 0 || is_plain ? uses : 2;
}

bool Variables::is_linear(Range expression) const {
  return uses_of_x(expression, 0) < 2;
}

bool Variables::is_upper_bound(Range condition, bool negated) const {
  if (tokens_.find(condition, {negated ? "&&" : "||", "?", ",", "and", "or"}) !=
      condition.end) {
    return false;
  }
  for (Index at = condition.begin; at < condition.end;) {
    const Index end = tokens_.find({at, condition.end}, {"&&", "||"});
    const Index sign = negated ? tokens_.find({at, end}, {">", ">="})
                               : tokens_.find({at, end}, {"<", "<="});
    if (uses_of_x({at, end}, 0) != 0 &&
        (sign == end || !is_linear({at, sign}) ||
         uses_of_x({sign + 1, end}, 0) != 0 ||
         tokens_.find(
             {sign + 1, end},
             {"<", "<=", ">", ">=", "==", "!=", "&", "|", "^"}) != end)) {
      return false;
    }
    at = end + 1;
  }
  return true;
}

std::optional<StridedLoop> Variables::as_strided(
    const Statement& statement) const {
  if (statement.kind != Statement::kFor ||
      has_barrier(tokens_, statement.whole)) {
    return std::nullopt;
  }
  const auto clauses = clauses_of(tokens_, statement);
  const auto indices = clauses.empty() ? std::vector<Declarator>()
                                       : declarators_of(tokens_, clauses[0]);
  if (indices.size() != 1) {
    return std::nullopt;
  }
  const std::string_view name = tokens_[indices[0].name].text;
  const Range condition = clauses[1];
  const Range step = clauses[2];
  const Range body = statement.children[0].whole;
  const auto is_uniform_operand = [&](Range clause, Words operators) {
    const Range operand{clause.begin + 2, clause.end};
    return tokens_[clause.begin] == name &&
           tokens_[clause.begin + 1].is_any(operators) &&
           of(operand) <= Spread::kUniform &&
           !tokens_.contains(operand, {name}) &&
           tokens_.find(operand, {",", "||", "?"}) == operand.end;
  };
  if (of(indices[0].value) != Spread::kDerived ||
      indices[0].own.begin != indices[0].name ||
      tokens_.contains(indices[0].type, {"float", "double"}) ||
      !is_uniform_operand(condition, {"<", "<="}) ||
      !is_uniform_operand(step, {"+="}) || changes(body, name) ||
      tokens_.contains(body, {"break", "return"})) {
    return std::nullopt;
  }
  return StridedLoop{indices[0], condition, {step.begin + 2, step.end}};
}

void Variables::raise(std::string_view name, Spread spread) {
  const auto [known, is_new] = spreads_.try_emplace(name, spread);
  has_changed_ = has_changed_ || is_new || known->second < spread;
  known->second = std::max(known->second, spread);
}

void Variables::visit_per_thread(Range range) {
  for (auto& [name, spread] : spreads_) {
    if (spread != Spread::kVarying && changes(range, name)) {
      raise(name, Spread::kVarying);
    }
  }
}

// A loop's step does not count as a change to the variables that the loop
// declares: to its body, they are fixed.
void Variables::visit_simple(Range range, bool is_step) {
  const auto declarators = declarators_of(tokens_, range);
  for (const Declarator& declarator : declarators) {
    const Range value = declarator.value;
    // With its type if that is narrow, so that it does not count as linear.
    const bool wraps = is_narrow(tokens_[declarator.type.end - 1]);
    values_[tokens_[declarator.name].text]
           [wraps ? declarator.type.end - 1 : value.begin] = value.end;
    Spread spread = value.begin == value.end || declarator.is_reference
                        ? Spread::kVarying
                        : of(value);
    // It could not be computed again once those have changed.
    for (Index at = value.begin; spread == Spread::kDerived && at < value.end;
         ++at) {
      spread =
          of(tokens_[at].text) == Spread::kUniform ? Spread::kVarying : spread;
    }
    raise(
        tokens_[declarator.name].text,
        spread == Spread::kUniform ? Spread::kFixed : spread);
    visit_per_thread({declarator.name + 1, declarator.own.end});
  }
  if (!declarators.empty()) {
    return;
  }
  if (!is_uniform_update(range)) {
    visit_per_thread(range);
  } else if (!is_step) {
    for (const auto& [name, operand] : as_updates(range)) {
      raise(tokens_[name].text, Spread::kUniform);
    }
  }
}

void Variables::visit(const Statement& statement) {
  if (is_for_block(statement)) {
    // Any thread may write to it at any time.
    if (!tokens_.contains(statement.head, {"const", "constexpr"}) ||
        tokens_.contains(statement.head, {"__shared__"})) {
      for (const Declarator& declarator :
           declarators_of(tokens_, statement.head)) {
        raise(tokens_[declarator.name].text, Spread::kVarying);
      }
    }
    return;
  }
  if (statement.kind == Statement::kSimple) {
    visit_simple(statement.head);
    return;
  }
  if (!has_barrier(tokens_, statement.whole)) {
    visit_per_thread(statement.whole);
    return;
  }
  const auto clauses = statement.kind == Statement::kFor
                           ? clauses_of(tokens_, statement)
                           : std::vector<Range>();
  if (!clauses.empty()) {
    const auto declared = declarators_of(tokens_, clauses[0]);
    const auto is_own = [&](const auto& update) {
      return std::ranges::any_of(declared, [&](const Declarator& declarator) {
        return tokens_[declarator.name].text == tokens_[update.first].text;
      });
    };
    visit_simple(clauses[0]);
    visit_simple(
        clauses[2], std::ranges::all_of(as_updates(clauses[2]), is_own));
  }
  for (const Statement& child : statement.children) {
    visit(child);
  }
}

}  // namespace uncuda::kernels
