#include "kernels/translator/inline_ptx.h"

#include <algorithm>
#include <optional>

#include "kernels/translator/deferred.h"
#include "kernels/translator/ptx_program.h"

namespace uncuda::kernels {
namespace {

constexpr const char* kPtxAdvice =
    "use the code for an older architecture, or CUDA's C++ intrinsics";

struct AsmOperand {
  std::string constraint;
  // The `(` before its expression.
  Index open;
  bool is_output;

  char letter() const {
    return constraint.empty() ? ' ' : constraint.back();
  }
  bool suits_ptx() const {
    return std::string_view("hrlfdqn").find(letter()) != std::string::npos;
  }
};

struct AsmStatement {
  Range whole;
  bool is_volatile = false;
  std::string text = {};
  std::vector<AsmOperand> operands = {};
};

std::string contents(std::string_view literal) {
  const auto open = literal.find('"');
  if (open != 0 && open != std::string::npos) {
    const auto start = literal.find('(') + 1;
    return std::string(literal.substr(start, literal.rfind(')') - start));
  }
  std::string text;
  for (std::size_t at = 1; at + 1 < literal.size(); ++at) {
    const bool is_escaped = literal[at] == '\\';
    const char letter = literal[is_escaped ? ++at : at];
    text += !is_escaped                      ? letter
            : letter == 'n'                  ? '\n'
            : letter == '"' || letter == '%' ? letter
                                             : ' ';
  }
  return text;
}

std::string take_strings(const Tokens& tokens, Index& at) {
  std::string text;
  for (; tokens[at].kind == Token::kString; ++at) {
    text += contents(tokens[at].text);
  }
  return text;
}

// Nothing if it has macros in it, as a file has before it is preprocessed.
std::optional<AsmStatement> asm_at(const Tokens& tokens, Index start) {
  Index at = start + 1;
  while (
      tokens[at].is_any({"volatile", "__volatile__", "__volatile", "inline"})) {
    ++at;
  }
  if (tokens[at] != "(" || tokens[at].partner <= at) {
    return {};
  }
  AsmStatement statement{{start, tokens.after(at)}, at > start + 1};
  statement.text = take_strings(tokens, ++at);
  for (std::size_t section = 0; at + 1 < statement.whole.end;) {
    if (tokens[at].is_any({":", "::", ","})) {
      section += std::ranges::count(tokens[at++].text, ':');
    } else if (tokens[at].kind != Token::kString) {
      return {};
    } else if (
        std::string constraint = take_strings(tokens, at); tokens[at] == "(") {
      statement.operands.push_back({std::move(constraint), at, section == 1});
      at = tokens.after(at);
    }
  }
  return statement;
}

// The host's opcodes have no dots, but for Arm's `b.ne` and `add.4s`. The
// label of x86's `jne .Lagain` looks like a modifier.
bool is_ptx(const AsmStatement& whole, std::span<const ptx::Statement> parts) {
  const auto tells = [](const ptx::Statement& part) {
    const auto words = ptx::split(part.name, " .");
    if (part.kind != ptx::Statement::kInstruction) {
      return !words.empty() && part.kind == ptx::Statement::kDirective &&
             (words[0] == "reg" || words[0] == "pragma");
    }
    return part.name == "trap" || part.name == "brkpt" || part.name == "exit" ||
           (words.size() > 1 && words[0].size() > 1 && words[0][0] != 'j' &&
            words[1][0] > '9');
  };
  const auto is_brace = [](const ptx::Statement& part) {
    return part.kind >= ptx::Statement::kOpen;
  };
  const auto needs_gpu = [](const AsmOperand& operand) {
    return std::string_view("hlfd").find(operand.letter()) != std::string::npos;
  };
  return std::ranges::any_of(parts, tells) ||
         (std::ranges::all_of(parts, is_brace) &&
          std::ranges::all_of(whole.operands, &AsmOperand::suits_ptx) &&
          (whole.text.find_first_of("{}/") != std::string::npos ||
           std::ranges::any_of(whole.operands, needs_gpu)));
}

// Operand N is `uncuda_N`. An output's own variable is `uncuda_to_N`.
void bind_operand(
    Tokens& tokens, const AsmOperand& operand, std::size_t number) {
  const char letter = operand.letter();
  const std::string name = "uncuda_" + std::to_string(number);
  const std::string target = "uncuda_to_" + std::to_string(number);
  const char* type = letter == 'h'                    ? "U16"
                     : letter == 'r' || letter == 'f' ? "U32"
                     : letter == 'q'                  ? "U128"
                     : letter == 'n'                  ? "S64"
                                                      : "U64";
  const std::string take =
      std::string(" = ::uncuda::ptx::take<::uncuda::ptx::") + type + ">(";
  if (operand.is_output) {
    // It starts as the variable, since a guarded instruction may not write it.
    tokens.edit(operand.open) = "auto&& " + target + " = (";
    tokens.edit(tokens[operand.open].partner) =
        "); auto " + name + take + target + ");";
  } else {
    tokens.edit(operand.open) = "[[maybe_unused]] auto " + name + take + '(';
    tokens.edit(tokens[operand.open].partner) = "));";
  }
}

// Keeps the lines where they are.
void erase_tokens(Tokens& tokens, Range range) {
  for (Index at = range.begin; at < range.end; ++at) {
    tokens.edit(at).assign(std::ranges::count(tokens[at].text, '\n'), '\n');
  }
}

// The operands' expressions stay in place, and the code comes after them.
void replace_asm(
    Tokens& tokens, const AsmStatement& statement, std::string_view code) {
  Index next = statement.whole.begin;
  std::string ending;
  for (const char letter : code) {
    ending += letter == '@' ? "::uncuda::ptx::" : std::string(1, letter);
  }
  for (std::size_t at = 0; at < statement.operands.size(); ++at) {
    const AsmOperand& operand = statement.operands[at];
    erase_tokens(tokens, {next, operand.open});
    next = tokens.after(operand.open);
    bind_operand(tokens, operand, at);
    if (operand.is_output) {
      const std::string number = std::to_string(at);
      ending += "::uncuda::ptx::give(uncuda_to_" + number;
      ending += ", uncuda_" + number + "); ";
    }
  }
  erase_tokens(tokens, {next, statement.whole.end});
  tokens.edit(statement.whole.begin) = "do { ";
  tokens.edit(statement.whole.end - 1) = ending + "} while (false)";
}

std::string code_for(
    const AsmStatement& statement, std::span<const ptx::Statement> parts,
    ptx::Registers& lasting) {
  for (const AsmOperand& operand : statement.operands) {
    if (!operand.suits_ptx()) {
      throw ptx::Unsupported{"with the constraint " + operand.constraint};
    }
  }
  // Programs write it to keep the compiler from moving loads and stores.
  if (parts.empty()) {
    return "__atomic_signal_fence(" + std::to_string(__ATOMIC_SEQ_CST) + "); ";
  }
  return ptx::spell(
      parts, {statement.operands.size(), statement.is_volatile,
              statement.whole.begin, lasting});
}

}  // namespace

std::vector<Refusal> rewrite_ptx(Tokens& tokens) {
  std::vector<Refusal> refusals;
  ptx::Registers lasting;
  for (Index at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    const auto statement = token.is_any({"asm", "__asm", "__asm__"})
                               ? asm_at(tokens, at)
                               : std::nullopt;
    const auto parts = ptx::parse(statement ? statement->text : "");
    if (!statement || !is_ptx(*statement, parts)) {
      continue;
    }
    try {
      replace_asm(tokens, *statement, code_for(*statement, parts, lasting));
    } catch (const ptx::Unsupported& unsupported) {
      const Refusal refusal =
          refusal_at(token, "inline PTX " + unsupported.name, kPtxAdvice);
      erase_tokens(tokens, statement->whole);
      tokens.edit(at) = token.is_in_system_header ? fault_for(refusal)
                                                  : refusal_if_emitted(refusal);
      if (!token.is_in_system_header) {
        refusals.push_back(refusal);
      }
    }
    at = statement->whole.end;
  }
  return refusals;
}

}  // namespace uncuda::kernels
