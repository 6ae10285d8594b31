#include "kernels/translator/splitter.h"

#include <algorithm>

#include "kernels/translator/lifetimes.h"
#include "kernels/translator/rewrites.h"
#include "kernels/translator/variables.h"

namespace uncuda::kernels {
namespace {

// The analysis is quadratic, and so is the output.
constexpr Index kLongestKernel = 8000;
constexpr std::size_t kLongestOutput = 4 << 20;

struct CannotSplit : std::exception {};

// A variable that later loops can see.
struct Binding {
  std::string name;
  // What declares it in a thread. Empty for a variable of the block, which
  // threads capture as a constant.
  std::string declaration = {};
};

// The statements between two barriers, as they are gathered.
struct Loop {
  std::string code;
  // Threads for which this is false have nothing to do.
  std::string guard;
  bool guard_is_upper_bound = false;
  // The declarations in `code`, and their names.
  std::string declarations;
  std::set<std::string_view> locals;
  // The names that later loops need.
  std::set<std::string_view> outliving;
  // These take effect once the loop has run.
  std::string block_code_after;
  std::vector<Binding> bindings_after;
};

class Splitter {
 public:
  using Statements = std::span<const Statement>;

  Splitter(
      const Tokens& tokens, const Outline& outline, const Definition& kernel,
      const std::vector<Statement>& body)
      : tokens_(tokens),
        variables_(tokens, outline, kernel, body),
        publishes_(outline.shares_indices ? "true" : "false") {
    const auto ends = [&](const Statement& statement) {
      return ends_loop(statement);
    };
    records_returns_ = tokens.contains(kernel.body, {"return"}) &&
                       std::ranges::any_of(body, ends);
    for (Index at = kernel.body.begin; at < kernel.body.end; ++at) {
      const bool opens_lambda =
          tokens[at] == "[" && tokens[at - 1].is_any({"=", "(", ","});
      require(
          !tokens[at].is_any({"goto", "decltype"}) &&
          !(opens_lambda && records_returns_));
    }
    require(variables_.knows_all_parameters);
  }

  SplitKernel run(Statements body) {
    if (records_returns_) {
      out_ += "::uncuda::kernels::Returned uncuda_returned;";
    }
    for (const Declarator& parameter : variables_.parameters) {
      add_parameter(parameter);
    }
    emit_scope(body);
    return {out_, records_returns_ || storages_ != 0};
  }

 private:
  static void require(bool condition) {
    if (!condition) {
      throw CannotSplit();
    }
  }

  bool ends_loop(const Statement& statement) const {
    return has_barrier(tokens_, statement.whole) ||
           variables_.as_strided(statement) ||
           (statement.kind == Statement::kSimple &&
            variables_.is_uniform_update(statement.head));
  }

  std::string name_of(const Declarator& declarator) const {
    return std::string(tokens_[declarator.name].text);
  }

  std::string declaration(const Declarator& it, bool is_constant) const {
    const Range pointer{it.own.begin, it.name};
    const Range qualified = pointer.begin == pointer.end ? it.type : pointer;
    const bool adds_const =
        is_constant && !tokens_.contains(qualified, {"const"});
    return tokens_.spell(it.type) + tokens_.spell(pointer) +
           (adds_const ? "const" : "") + tokens_.spell({it.name, it.own.end}) +
           ";";
  }

  // The block's variables and the threads' are declared in separate places, so
  // one could not hide another.
  void bind(Binding binding) {
    require(std::ranges::count(bindings_, binding.name, &Binding::name) == 0);
    bindings_.push_back(std::move(binding));
  }

  // A lambda for one thread, which declares what is in scope and runs `code`.
  std::string thread(
      const std::string& code, const std::string& first = "") const {
    std::string captures = "[&";
    std::string declarations = first;
    for (const auto& [name, declaration] : bindings_) {
      captures += declaration.empty() ? "," + name : "";
      declarations += declaration;
    }
    require(out_.size() + declarations.size() < kLongestOutput);
    return captures +
           "](const uint3 threadIdx, const std::size_t uncuda_rank) {" +
           declarations + "{" + code + "}}";
  }

  std::string for_each(
      const std::string& code, const std::string& guard = "",
      bool is_upper_bound = false) const {
    // Ahead of the declarations, which may divide by zero in such a thread.
    const auto skip = [&](const std::string& result) {
      return records_returns_
                 ? "if (uncuda_returned.has(uncuda_rank)) return" + result
                 : "";
    };
    const std::string loop = "::uncuda::kernels::for_each_thread";
    const std::string body = thread(code, skip(";"));
    if (guard.empty()) {
      return loop + "<" + publishes_ + ">(uncuda_block, " + body + ")";
    }
    return loop + "_if<" + publishes_ +
           (is_upper_bound && !records_returns_ ? ", true" : ", false") +
           ">(uncuda_block, " + thread(guard, skip(" false;")) + ", " + body +
           ")";
  }

  // `return` also takes the thread out of the later loops.
  std::string per_thread(Range range) const {
    std::string text;
    for (Index at = range.begin; records_returns_ && at < range.end; ++at) {
      if (tokens_[at] == "return") {
        text += tokens_.spell({range.begin, at}) +
                "return uncuda_returned.add(uncuda_rank)";
        range.begin = at + 1;
      }
    }
    return text + tokens_.spell(range);
  }

  // Declares a place for each thread's value. `context` declares the variable.
  std::string add_storage(const std::string& name, const std::string& context) {
    const std::string storage = "uncuda_" + std::to_string(++storages_);
    out_ += "auto " + storage + "_type = " +
            thread(
                context + "return ::uncuda::kernels::TypeOf<decltype(" + name +
                ")>();") +
            "; ::uncuda::kernels::PerThread<decltype(" + storage +
            "_type(uint3(), 0))> " + storage + ";";
    return storage;
  }

  static Binding stored(const std::string& name, const std::string& storage) {
    return {name, "auto& " + name + " = " + storage + "[uncuda_rank];"};
  }

  void add_parameter(const Declarator& parameter) {
    const std::string name = name_of(parameter);
    if (variables_.of(name) == Spread::kVarying) {
      const std::string storage = add_storage(name, "");
      out_ += for_each(storage + ".set(uncuda_rank, " + name + ");") + ";";
      bind(stored(name, storage));
    } else if (
        tokens_.spell(parameter.type).find("Accessor") == std::string::npos) {
      // Except torch's accessors: a constant one refuses writes to its
      // elements.
      bind({name});
    }
  }

  // Whether the block can compute it ahead of the loop: a division might trap
  // where the threads would have returned.
  bool can_precede(const Loop& loop, Range value) const {
    for (Index at = value.begin; at < value.end; ++at) {
      if (loop.locals.contains(tokens_[at].text)) {
        return false;
      }
    }
    return !tokens_.contains(value, {"/", "%"}) ||
           (loop.guard + loop.code).find("return") == std::string::npos;
  }

  void add_declarator(Loop& loop, const Declarator& it) {
    const std::string name = name_of(it);
    const Spread spread = variables_.of(name);
    const bool is_uniform = spread <= Spread::kUniform;
    if (is_uniform && can_precede(loop, it.value)) {
      out_ += declaration(it, false);
      bind({name});
      return;
    }
    const std::string text = declaration(it, spread != Spread::kVarying);
    if (spread == Spread::kDerived && loop.code.empty() && loop.guard.empty()) {
      bind({name, text});
      return;
    }
    loop.locals.insert(tokens_[it.name].text);
    loop.declarations += text;
    if (!loop.outliving.contains(name)) {
      loop.code += text;
    } else if (spread != Spread::kVarying) {
      loop.code += text;
      loop.block_code_after += is_uniform ? declaration(it, false) : "";
      loop.bindings_after.push_back({name, is_uniform ? "" : text});
    } else {
      add_stored(loop, it, text);
    }
  }

  void add_stored(Loop& loop, const Declarator& it, const std::string& text) {
    require(!it.is_reference);
    const std::string name = name_of(it);
    const std::string storage = add_storage(name, loop.declarations);
    if (tokens_.find(it.own, {"=", "(", "{"}) != it.own.end) {
      loop.code += "{" + text + storage + ".set(uncuda_rank, " + name + ");}";
    } else {
      loop.code += "{" + text + storage + ".construct(uncuda_rank);}";
    }
    loop.code +=
        loop.bindings_after.emplace_back(stored(name, storage)).declaration;
  }

  // A loop without its bounds check can be vectorised without masks.
  bool add_as_guard(
      Loop& loop, const Statement& statement, bool is_last) const {
    if (statement.kind != Statement::kIf || statement.children.size() != 1 ||
        tokens_[statement.whole.begin + 1] != "(" || !loop.code.empty() ||
        !loop.guard.empty() ||
        variables_.of(statement.head) > Spread::kDerived) {
      return false;
    }
    const Range then = statement.children[0].whole;
    const bool returns =
        tokens_[then.begin + (tokens_[then.begin] == "{" ? 1 : 0)] ==
            "return" &&
        then.end - then.begin <= 4 && tokens_[then.end - 2] != ")";
    if (returns ? records_returns_ : !is_last) {
      return false;
    }
    loop.guard = (returns ? "return !(" : "return !!(") +
                 tokens_.spell(statement.head) + ");";
    loop.guard_is_upper_bound =
        variables_.is_upper_bound(statement.head, returns);
    loop.code = returns ? "" : "{" + per_thread(then) + "}";
    return true;
  }

  // Shared memory in the outermost scope is a plain local, which is faster.
  std::string for_block(Range statement) const {
    std::string text = tokens_.spell(statement);
    const std::string_view qualifier = "static thread_local";
    const auto at = text.find(qualifier);
    return at == std::string::npos || depth_ > 1
               ? text
               : text.erase(at, qualifier.size());
  }

  // Whether it breaks or continues a loop around it, which the block runs.
  bool leaves_outer_loop(const Statement& statement) const {
    if (statement.kind == Statement::kBlock ||
        statement.kind == Statement::kIf) {
      return std::ranges::any_of(
          statement.children,
          [&](const Statement& child) { return leaves_outer_loop(child); });
    }
    return tokens_[statement.whole.begin].is_any({"break", "continue"});
  }

  void emit_loop(Statements statements, Range later) {
    Loop loop;
    loop.outliving = outliving(tokens_, variables_, statements, later);
    for (const Statement& statement : statements) {
      require(!leaves_outer_loop(statement));
      const auto declarators = statement.kind == Statement::kSimple
                                   ? declarators_of(tokens_, statement.head)
                                   : std::vector<Declarator>();
      if (variables_.is_for_block(statement)) {
        out_ += for_block(statement.whole);
      } else if (!declarators.empty()) {
        for (const Declarator& declarator : declarators) {
          add_declarator(loop, declarator);
        }
      } else if (!add_as_guard(
                     loop, statement, &statement == &statements.back())) {
        loop.code += per_thread(statement.whole);
      }
    }
    if (!loop.code.empty()) {
      out_ += for_each(loop.code, loop.guard, loop.guard_is_upper_bound) + ";";
      out_ += records_returns_
                  ? "if (uncuda_returned.has_all(uncuda_block)) return;"
                  : "";
    }
    out_ += loop.block_code_after;
    for (Binding& binding : loop.bindings_after) {
      bind(std::move(binding));
    }
  }

  // All threads take each turn together, so memory is read in order.
  void emit_strided(const StridedLoop& loop, Range body) {
    const std::string name = name_of(loop.index);
    // Adding a product is adding in turns only for integers.
    const std::string start = declaration(loop.index, false) +
                              "static_assert(std::is_integral_v<decltype(" +
                              name + ")>);";
    const std::string advance = name + " += static_cast<decltype(" + name +
                                ")>(uncuda_turn * (" +
                                tokens_.spell(loop.stride) + "));";
    const std::string index = start + advance;
    const std::string condition = "(" + tokens_.spell(loop.condition) + ")";
    // A thread that never entered, as with an index of -1U, must not wrap in.
    const std::string guard =
        start + "const bool uncuda_entered = " + condition + ";" + advance +
        "return bool(uncuda_entered & " + condition + ");";
    out_ += "for (long long uncuda_turn = 0;" +
            for_each(
                index + "const auto uncuda_index = " + name +
                    "; do { const auto " + name + " = uncuda_index; {" +
                    tokens_.spell(body) + "}} while (false);",
                guard, variables_.is_linear(loop.index.value)) +
            "; ++uncuda_turn);";
  }

  // The block runs the `if` or the loop, and its threads run the inside.
  void emit_control(const Statement& statement) {
    const std::size_t outer = bindings_.size();
    const auto is_uniform = [&](Range range) {
      return variables_.of(range) <= Spread::kUniform;
    };
    const auto is_update = [&](Range range) {
      return range.begin == range.end || variables_.is_uniform_update(range);
    };
    if (statement.kind == Statement::kFor) {
      const auto clauses = clauses_of(tokens_, statement);
      require(
          !clauses.empty() && is_uniform(clauses[1]) && is_update(clauses[2]));
      const auto declarators = declarators_of(tokens_, clauses[0]);
      require(!declarators.empty() || is_update(clauses[0]));
      for (const Declarator& declarator : declarators) {
        require(variables_.of(name_of(declarator)) <= Spread::kUniform);
        bind({name_of(declarator)});
      }
    } else {
      require(
          statement.kind != Statement::kSwitch && is_uniform(statement.head));
    }
    Index copied = statement.whole.begin;
    for (const Statement& child : statement.children) {
      out_ += tokens_.spell({copied, child.whole.begin});
      emit_scope({&child, 1});
      copied = child.whole.end;
    }
    out_ += tokens_.spell({copied, statement.whole.end});
    bindings_.resize(outer);
  }

  void emit_between_loops(const Statement& statement) {
    if (const auto strided = variables_.as_strided(statement)) {
      emit_strided(*strided, statement.children[0].whole);
    } else if (statement.kind == Statement::kBlock) {
      emit_scope(statement.children);
    } else if (statement.kind != Statement::kSimple) {
      emit_control(statement);
    } else if (has_barrier(tokens_, statement.head)) {
      require(statement.head.end == statement.head.begin + 3);
    } else {
      out_ += tokens_.spell(statement.whole);
    }
  }

  void emit_scope(Statements statements) {
    const std::size_t outer = bindings_.size();
    out_ += '{';
    ++depth_;
    while (!statements.empty()) {
      const Range read = broadcast_at(tokens_, statements[0].whole.begin);
      if (read.begin != read.end && statements.size() > 1 &&
          !ends_loop(statements[0])) {
        emit_loop(
            statements.first(1),
            {statements[1].whole.begin, statements.back().whole.end});
        statements = statements.subspan(1);
        continue;
      }
      const auto end = std::ranges::find_if(
          statements, [&](const Statement& it) { return ends_loop(it); });
      if (end == statements.end()) {
        emit_loop(statements, {});
        break;
      }
      emit_loop(
          {statements.begin(), end},
          {end->whole.begin, statements.back().whole.end});
      emit_between_loops(*end);
      statements = {end + 1, statements.end()};
    }
    out_ += '}';
    --depth_;
    bindings_.resize(outer);
  }

  const Tokens& tokens_;
  const Variables variables_;
  const std::string publishes_;
  bool records_returns_ = false;
  std::vector<Binding> bindings_;
  int storages_ = 0;
  int depth_ = 0;
  std::string out_;
};

}  // namespace

std::optional<SplitKernel> split_kernel(
    const Tokens& tokens, const Outline& outline, const Definition& kernel) {
  if (kernel.whole.end - kernel.whole.begin > kLongestKernel) {
    return std::nullopt;
  }
  const auto body = parse_statements(tokens, kernel.body);
  try {
    return body ? std::optional(
                      Splitter(tokens, outline, kernel, *body).run(*body))
                : std::nullopt;
  } catch (const CannotSplit&) {
    return std::nullopt;
  }
}

}  // namespace uncuda::kernels
