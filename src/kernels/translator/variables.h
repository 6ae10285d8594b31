// How each variable of a kernel differs between the threads of a block.
#pragma once

#include "kernels/translator/outline.h"
#include "kernels/translator/statements.h"

namespace uncuda::kernels {

// In order: an expression is the last that any of its parts is.
enum class Spread {
  // The same for the whole block, for good.
  kFixed,
  // The same for the whole block, which changes it between barriers.
  kUniform,
  // Arithmetic on `threadIdx` and fixed values, so it can be computed again.
  kDerived,
  // Anything else. It has to be stored for each thread.
  kVarying,
};

// `for (T i = derived; i < uniform; i += uniform)`, in which threads take
// turns.
struct StridedLoop {
  Declarator index;
  Range condition;
  Range stride;
};

// The three parts of a `for`; nothing for a range-based one.
std::vector<Range> clauses_of(const Tokens& tokens, const Statement& loop);

bool has_barrier(const Tokens& tokens, Range range);

// Goes by name, for the variables of the scopes that hold barriers. What it
// takes as unchanged is made const, so the compiler catches a mistake.
class Variables {
 public:
  Variables(
      const Tokens& tokens, const Outline& outline, const Definition& kernel,
      const std::vector<Statement>& body);

  Spread of(std::string_view name) const;
  Spread of(Range expression) const;

  // Shared memory, constants and types: declared once for the block.
  bool is_for_block(const Statement& statement) const;
  // Whether it does nothing but change uniform variables by uniform values.
  bool is_uniform_update(Range expression) const;
  // Whether the threads of a row that pass a condition lie side by side. It
  // must be comparisons such as `index < limit`, joined by `&&`; or, `negated`,
  // such as `index >= limit`, joined by `||`.
  bool is_upper_bound(Range condition, bool negated) const;
  // Whether it only adds to `threadIdx.x`.
  bool is_linear(Range expression) const;
  std::optional<StridedLoop> as_strided(const Statement& statement) const;

  std::vector<Declarator> parameters;
  bool knows_all_parameters = true;

 private:
  // Each pair is the variable that is changed, and the operand.
  std::vector<std::pair<Index, Range>> as_updates(Range expression) const;
  bool may_scale_x(Index at) const;
  int uses_of_x(Range expression, int depth) const;
  bool is_changed_at(Index at) const;
  bool changes(Range range, std::string_view name) const;
  void raise(std::string_view name, Spread spread);
  void visit(const Statement& statement);
  void visit_simple(Range range, bool is_step = false);
  void visit_per_thread(Range range);

  const Tokens& tokens_;
  const Outline& outline_;
  std::map<std::string_view, Spread> spreads_;
  // The initialisers of each name, by where they start.
  std::map<std::string_view, std::map<Index, Index>> values_;
  bool has_changed_ = false;
};

}  // namespace uncuda::kernels
