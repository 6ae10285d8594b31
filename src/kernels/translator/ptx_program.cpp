#include "kernels/translator/ptx_program.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "kernels/translator/ptx_instructions.h"
#include "kernels/translator/ptx_table.h"

namespace uncuda::kernels::ptx {
namespace {

constexpr unsigned kMostRegisters = 4096;

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         letter == '_' || letter == '$' || letter == '%' || letter == '.';
}

std::string_view without_percent(std::string_view name) {
  return name.substr(std::min(name.find_first_not_of('%'), name.size()));
}

// Anything else counts as 0.
unsigned number_in(std::string_view digits) {
  unsigned number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

std::string literal(std::string_view word) {
  const char base = word.size() > 2 && word[0] == '0' ? word[1] : ' ';
  if (base == 'f' || base == 'F' || base == 'd' || base == 'D') {
    return ((base | 0x20) == 'f' ? "@get<float>(0x" : "@get<double>(0x") +
           std::string(word.substr(2)) + "ULL)";
  }
  const bool is_real =
      word.find('.') != std::string::npos ||
      ((base | 0x20) != 'x' && word.find_first_of("eE") != std::string::npos);
  return std::string(word) + (is_real ? "" : "LL");
}

class Program {
 public:
  Program(std::span<const Statement> statements, const Surroundings& around)
      : statements_(statements), around_(around) {}

  std::string spell() {
    enter(0, false);
    for (std::size_t at = 0; at < statements_.size(); ++at) {
      const Statement& statement = statements_[at];
      if (statement.kind == Statement::kOpen) {
        enter(at + 1, true);
      } else if (statement.kind == Statement::kClose) {
        scopes_.resize(std::max<std::size_t>(scopes_.size() - 1, 1));
      } else if (statement.kind == Statement::kLabel) {
        code_ += value_of(statement.name) + ":; ";
      } else if (statement.kind == Statement::kDirective) {
        declare(statement.name);
      } else {
        add(statement);
      }
    }
    // All at the start, so that no `goto` passes one.
    return "[[maybe_unused]] @U64 uncuda_sink = 0; " + variables_ + code_;
  }

 private:
  struct Scope {
    std::map<std::string, std::string, std::less<>> names;
    // Otherwise later `asm` statements see its registers.
    bool ends_here = false;
  };

  std::string fresh_name() {
    return "uncuda_" + std::to_string(around_.serial) + '_' +
           std::to_string(names_++);
  }

  void enter(std::size_t at, bool has_brace) {
    Scope& scope = scopes_.emplace_back();
    for (int depth = 0; at < statements_.size() && !scope.ends_here; ++at) {
      const Statement& statement = statements_[at];
      depth += statement.kind == Statement::kOpen ? 1 : 0;
      depth -= statement.kind == Statement::kClose ? 1 : 0;
      scope.ends_here = has_brace && depth < 0;
      if (statement.kind == Statement::kLabel && depth <= 0) {
        scope.names[std::string(without_percent(statement.name))] =
            fresh_name();
      }
    }
  }

  void add_register(const std::string& name, const Type& type) {
    const std::string bits =
        type.kind == 'p' ? "bool"
                         : "@U" + std::to_string(type.bits * type.elements);
    if (!scopes_.back().ends_here) {
      around_.lasting[name] = bits;
      return;
    }
    const std::string& variable = scopes_.back().names[name] = fresh_name();
    variables_ += "[[maybe_unused]] " + bits + ' ' + variable + " = 0; ";
  }

  // As in `.reg .b32 a, r<4>`.
  void declare(std::string_view directive) {
    const auto words = split(directive, " .,");
    if (!words.empty() && words[0] == "pragma") {
      return;
    }
    const auto known = types();
    const auto type = words.size() < 3 || words[0] != "reg"
                          ? known.end()
                          : std::ranges::find(known, words[1], &Type::name);
    if (type == known.end() || type->bits == 4) {
      throw Unsupported{std::string(directive)};
    }
    for (const std::string_view word : std::span(words).subspan(2)) {
      const auto open = word.find('<');
      const std::string name(without_percent(word.substr(0, open)));
      if (open == std::string::npos) {
        add_register(name, *type);
        continue;
      }
      const unsigned count = number_in(word.substr(open + 1));
      if (count > kMostRegisters) {
        throw Unsupported{std::string(directive)};
      }
      for (unsigned at = 0; at < count; ++at) {
        add_register(name + std::to_string(at), *type);
      }
    }
  }

  std::string value_of(std::string_view word) const {
    const std::string_view name = without_percent(word);
    const bool is_number = !name.empty() && name[0] >= '0' && name[0] <= '9';
    if (word == "_") {
      return "uncuda_sink";
    }
    if (is_number && name == word) {
      return literal(word);
    }
    if (is_number && number_in(name) < around_.operands &&
        name == std::to_string(number_in(name))) {
      return "uncuda_" + std::string(name);
    }
    // A program may have a register `laneid`, which is not `%laneid`.
    const auto dot = std::min(name.find('.'), name.size());
    const std::string_view special = special_register(name.substr(0, dot));
    if (!special.empty() && (name != word || name == "WARP_SZ")) {
      return std::string(special).append(name.substr(dot));
    }
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto it = scope->names.find(name); it != scope->names.end()) {
        return it->second;
      }
    }
    if (const auto it = around_.lasting.find(name);
        it != around_.lasting.end()) {
      return "@lasting<" + it->second + ", " +
             std::to_string(std::hash<std::string_view>()(name)) + "ULL>()";
    }
    throw Unsupported{'%' + std::string(name)};
  }

  // PTX's operators are C's.
  std::string expression(std::string_view term) const {
    std::string text;
    while (!term.empty()) {
      std::size_t length =
          std::ranges::find_if_not(term, is_in_word) - term.begin();
      const std::string_view word = term.substr(0, length);
      if (length != 0) {
        // An exponent's sign belongs to its number.
        const bool is_cut = (word.ends_with('e') || word.ends_with('E')) &&
                            word[0] >= '0' && word[0] <= '9' &&
                            literal(word) == word;
        length =
            is_cut ? term.find_first_not_of("0123456789", length + 1) : length;
        text += value_of(term.substr(0, length));
      } else if (
          std::string_view("+-*/()<>&|^~!").find(term[0]) !=
          std::string::npos) {
        text += term[0];
        text += term[0] == '+' || term[0] == '-' ? " " : "";
        length = 1;
      } else {
        throw Unsupported{std::string(term)};
      }
      term.remove_prefix(std::min(length, term.size()));
    }
    return text;
  }

  void add(Statement instruction) {
    // The instruction is named before any operand of it.
    const bool jumps =
        (instruction.name == "bra" || instruction.name == "bra.uni") &&
        instruction.operands.size() == 1;
    if (!jumps && !ptx::spell(instruction, false)) {
      throw Unsupported{instruction.name};
    }
    for (Operand& operand : instruction.operands) {
      for (std::string& term : operand.terms) {
        term = expression(term);
      }
      operand.second = expression(operand.second);
    }
    if (!instruction.guard.empty()) {
      code_ += "if (" + expression(instruction.guard) + ") ";
    }
    code_ += "{ ";
    code_ += jumps ? "goto " + instruction.operands[0].terms[0]
                   : ptx::spell(instruction, around_.is_volatile).value_or("");
    code_ += "; } ";
  }

  std::span<const Statement> statements_;
  const Surroundings& around_;
  std::vector<Scope> scopes_;
  unsigned names_ = 0;
  std::string variables_;
  std::string code_;
};

}  // namespace

std::string spell(
    std::span<const Statement> statements, const Surroundings& surroundings) {
  return Program(statements, surroundings).spell();
}

}  // namespace uncuda::kernels::ptx
