#include "kernels/translator/ptx_text.h"

#include <algorithm>
#include <cctype>

namespace uncuda::kernels::ptx {
namespace {

// With plain spaces for all white space.
std::string without_comments(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    // It makes a label unique, as each is here anyway.
    if (text.starts_with("%=")) {
      text.remove_prefix(2);
      continue;
    }
    std::size_t length = 1;
    if (text.starts_with("//")) {
      length = text.find('\n');
    } else if (text.starts_with("/*")) {
      length = std::min(text.find("*/", 2), text.size()) + 2;
    }
    plain += length != 1 || text[0] <= ' ' ? ' ' : text[0];
    text.remove_prefix(std::min(length, text.size()));
  }
  return plain;
}

void skip_spaces(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
}

// It may have dots and `::` in it.
std::string take_word(std::string_view& text) {
  std::size_t length = 0;
  while (length < text.size()) {
    if (text.substr(length, 2) == "::") {
      length += 2;
    } else if (
        std::isalnum(static_cast<unsigned char>(text[length])) != 0 ||
        std::string_view("_.$%!").find(text[length]) != std::string::npos) {
      // An operand may follow an opcode with no space, as in `mov.b32%0`.
      if (text[length] == '%' && text[0] != '%' &&
          text.substr(1, length).find('.') != std::string::npos) {
        break;
      }
      ++length;
    } else {
      break;
    }
  }
  std::string word(text.substr(0, length));
  text.remove_prefix(length);
  skip_spaces(text);
  return word;
}

std::vector<Operand> operands_in(std::string_view text) {
  std::vector<Operand> operands;
  std::string* term = nullptr;
  int depth = 0;
  for (const char letter : text) {
    if (letter == ' ') {
      continue;
    }
    if (term == nullptr) {
      term = &operands.emplace_back().terms.emplace_back();
    }
    depth += letter == '{' || letter == '[' || letter == '(' ? 1 : 0;
    depth -= letter == '}' || letter == ']' || letter == ')' ? 1 : 0;
    if (letter == ',') {
      term = depth > 0 ? &operands.back().terms.emplace_back() : nullptr;
    } else if (letter == '|' && depth == 0 && operands.size() == 1) {
      term = &operands.back().second;
    } else if (std::string_view("{}[]").find(letter) == std::string::npos) {
      *term += letter;
    }
  }
  return operands;
}

void take_selector(Operand& operand) {
  std::string& term = operand.terms[0];
  const auto dot = std::min(term.rfind('.'), term.size());
  for (const char* known : {".b0", ".b1", ".b2", ".b3", ".h0", ".h1"}) {
    if (std::string_view(term).substr(dot) == known) {
      operand.part_bits = known[1] == 'b' ? 8 : 16;
      operand.part_from = operand.part_bits * (known[2] - '0');
      term.erase(dot);
    }
  }
}

bool is_scalar_video(std::string_view name) {
  const auto opcodes =
      split("vadd vsub vabsdiff vmin vmax vshl vshr vmad", " ");
  return std::ranges::count(opcodes, name.substr(0, name.find('.'))) != 0;
}

Statement take_statement(std::string_view& text) {
  const auto take = [&text](std::size_t length) {
    const std::string_view taken = text.substr(0, length);
    text.remove_prefix(taken.size());
    return taken;
  };
  if (text[0] == '{' || text[0] == '}') {
    return {take(1) == "{" ? Statement::kOpen : Statement::kClose};
  }
  if (text[0] == '.') {
    return {Statement::kDirective, std::string(take(text.find(';')))};
  }
  Statement statement;
  if (text[0] == '@') {
    take(text.find_first_not_of("@ "));
    statement.guard = take_word(text);
  }
  statement.name = take_word(text);
  // A modifier may stand apart.
  while (text.starts_with('.')) {
    statement.name += take_word(text);
  }
  if (text.starts_with(':')) {
    take(1);
    statement.kind = Statement::kLabel;
  } else {
    statement.operands = operands_in(take(text.find(';')));
  }
  if (is_scalar_video(statement.name)) {
    std::ranges::for_each(statement.operands, take_selector);
  }
  return statement;
}

}  // namespace

std::vector<Statement> parse(std::string_view text) {
  const std::string plain = without_comments(text);
  std::vector<Statement> statements;
  for (std::string_view rest = plain;;) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" ;"), rest.size()));
    if (rest.empty()) {
      return statements;
    }
    statements.push_back(take_statement(rest));
  }
}

std::vector<std::string_view> split(
    std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view part =
        text.substr(0, text.find_first_of(separators));
    if (!part.empty()) {
      parts.push_back(part);
    }
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return parts;
}

}  // namespace uncuda::kernels::ptx
