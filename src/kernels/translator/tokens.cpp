#include "kernels/translator/tokens.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <unordered_map>

namespace uncuda::kernels {
namespace {

constexpr auto kNowhere = std::string_view::npos;

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_in_name(char letter) {
  return is_digit(letter) || letter == '_' || letter == '$' ||
         ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') ||
         (letter & 0x80) != 0;
}

std::string_view trimmed(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

// The outermost `<` that this `>` could close, since in `f<a < b>` it is not
// the nearest.
Index start_of_template_arguments(const Tokens& tokens, Index close) {
  Index found = close;
  int depth = 1;
  for (Index at = close; at != 0;) {
    const Token& token = tokens[at - 1];
    if (token.is_any({";", "(", "[", "{", "<<<"}) ||
        (depth == 0 && token.is_any({"}", "?", "=", ">"}))) {
      break;
    }
    at = std::min(at - 1, token.partner);
    if (token == ">") {
      ++depth;
    } else if (token == "<" && tokens[at - 1].is_name()) {
      found = depth <= 1 ? at : found;
      depth = std::max(depth - 1, 0);
    }
  }
  return found;
}

}  // namespace

bool is_torchs_cuda_header(std::string_view file) {
  return std::ranges::any_of(
      Words{
          "/c10/cuda/", "/ATen/cuda/", "/ATen/native/cuda/",
          "/torch/csrc/stable/tensor", "/torch/csrc/stable/device"},
      [&](std::string_view part) { return file.find(part) != kNowhere; });
}

class Lexer {
 public:
  Lexer(Tokens& result, std::span<const std::string> library_folders)
      : result_(result),
        library_folders_(library_folders),
        rest_(result.source_) {}

  void run() {
    if (rest_.starts_with("\xEF\xBB\xBF")) {
      skip(3);
    }
    bool starts_line = true;
    while (!rest_.empty()) {
      const char first = rest_[0];
      if (first == '\n') {
        starts_line = true;
        skip(1);
      } else if (static_cast<unsigned char>(first) <= ' ' || first == '\\') {
        skip(1);
      } else if (starts_line && first == '#') {
        starts_line = false;
        read_directive();
      } else if (origin_ == kLibrary || rest_.starts_with("//")) {
        skip(rest_.find('\n'));
      } else if (rest_.starts_with("/*")) {
        skip(length_through("*/", 2));
      } else {
        starts_line = false;
        read_token();
      }
    }
  }

 private:
  enum Origin { kUser, kCudaLibrary, kLibrary };

  void skip(std::size_t length) {
    const std::string_view skipped = rest_.substr(0, length);
    line_ += static_cast<int>(std::ranges::count(skipped, '\n'));
    rest_.remove_prefix(skipped.size());
  }

  std::size_t length_through(std::string_view end, std::size_t from) const {
    const auto found = rest_.find(end, from);
    return found == kNowhere ? rest_.size() : found + end.size();
  }

  void read_directive() {
    const std::string_view whole = rest_.substr(0, rest_.find('\n'));
    const std::string_view words = trimmed(whole.substr(1));
    if (words.starts_with("define") && origin_ != kLibrary) {
      // Only in a file as it was written. Its body is worth scanning.
      skip(1);
      return;
    }
    if (words.starts_with("include")) {
      result_.edits_[whole.data()] = {whole.size(), ""};
      const auto open = words.find_first_of("<\"");
      if (open != kNowhere && origin_ == kUser) {
        const auto name = words.substr(open + 1);
        result_.includes_.push_back(
            {Token::kString, name.substr(0, name.find_first_of(">\"")), file_,
             line_});
      }
    }
    skip(whole.size());
    if (!words.empty() && is_digit(words[0])) {
      read_marker(words);
    }
  }

  // As in: 12 "file" 1 3
  void read_marker(std::string_view words) {
    const auto open = words.find('"');
    const auto close = words.rfind('"');
    int line = 0;
    std::from_chars(words.data(), words.data() + words.size(), line);
    if (open == close || line > (1 << 30)) {
      return;
    }
    line_ = line - 1;
    file_ = words.substr(open + 1, close - open - 1);
    // Only at first sight: a system macro's tokens are flagged in any file.
    const auto [known, is_new] = origins_.try_emplace(file_, kUser);
    if (is_new && !file_.ends_with(".cuh")) {
      const auto holds_it = [&](const std::string& folder) {
        return file_.starts_with(folder + "/");
      };
      if (std::ranges::any_of(library_folders_, holds_it)) {
        known->second = is_torchs_cuda_header(file_) ? kCudaLibrary : kLibrary;
      } else if (words.find(" 3", close) != kNowhere) {
        known->second = mentions_cuda() ? kCudaLibrary : kLibrary;
      }
    }
    origin_ = known->second;
  }

  // Whether the file that has just been entered has any of CUDA's words.
  bool mentions_cuda() {
    if (parts_.empty()) {
      for (std::string_view rest = result_.source_; !rest.empty();) {
        const std::string_view part = rest.substr(0, rest.find("\n# ", 1));
        const std::string_view marker = part.substr(0, part.find('\n', 1));
        const std::string_view name = marker.substr(0, marker.rfind('"'));
        parts_.emplace(name.substr(name.find('"') + 1), part);
        rest.remove_prefix(part.size());
      }
    }
    const auto [first, last] = parts_.equal_range(file_);
    return std::any_of(first, last, [](const auto& part) {
      return std::ranges::any_of(
          Words{
              "threadIdx", "__global__", "__device__", "<<<", "is_cuda", "CUDA",
              "asm(", "asm (", "asm volatile"},
          [&](std::string_view word) {
            return part.second.find(word) != std::string_view::npos;
          });
    });
  }

  std::size_t quoted_length(std::size_t open) const {
    std::size_t at = open + 1;
    while (at < rest_.size() && rest_[at] != rest_[open] && rest_[at] != '\n') {
      at += rest_[at] == '\\' ? 2 : 1;
    }
    return at + (at < rest_.size() && rest_[at] != '\n' ? 1 : 0);
  }

  std::size_t raw_length(std::size_t open) const {
    const std::string_view start = rest_.substr(open + 1, 17);
    const auto size = start.find('(');
    return size == kNowhere
               ? quoted_length(open)
               : length_through(
                     ")" + std::string(start.substr(0, size)) + '"', open);
  }

  std::size_t number_length() const {
    std::size_t at = 1;
    while (
        at < rest_.size() &&
        (is_in_name(rest_[at]) || rest_[at] == '.' || rest_[at] == '\'' ||
         ((rest_[at] == '+' || rest_[at] == '-') &&
          ((rest_[at - 1] | 0x20) == 'e' || (rest_[at - 1] | 0x20) == 'p')))) {
      ++at;
    }
    return at;
  }

  // Each `>` stands alone, since it may close a template.
  std::size_t symbol_length() const {
    for (const std::string_view symbol :
         {"<<<", "<<=", ">>=", "...", "::", "->", "++", "--",
          "<<",  "<=",  ">=",  "==",  "!=", "&&", "||", "+=",
          "-=",  "*=",  "/=",  "%=",  "&=", "|=", "^="}) {
      if (rest_.starts_with(symbol)) {
        return symbol.size();
      }
    }
    return 1;
  }

  std::pair<Token::Kind, std::size_t> measure() const {
    if (is_digit(rest_[0]) ||
        (rest_.size() > 1 && rest_[0] == '.' && is_digit(rest_[1]))) {
      return {Token::kNumber, number_length()};
    }
    if (rest_[0] == '"' || rest_[0] == '\'') {
      return {Token::kString, quoted_length(0)};
    }
    const std::size_t name =
        std::ranges::find_if_not(rest_, is_in_name) - rest_.begin();
    if (name == 0) {
      return {Token::kSymbol, symbol_length()};
    }
    const Token prefix{Token::kName, rest_.substr(0, name), {}};
    if (rest_.substr(name, 1) == "\"" &&
        prefix.is_any({"R", "LR", "uR", "UR", "u8R"})) {
      return {Token::kString, raw_length(name)};
    }
    return {Token::kName, name};
  }

  void read_token() {
    auto& tokens = result_.tokens_;
    const auto [kind, length] = measure();
    const Index at = tokens.size();
    tokens.push_back(
        {kind, rest_.substr(0, length), file_, line_, at, origin_ != kUser});
    const auto opening = std::string_view("([{").find(rest_[0]);
    const auto closing = std::string_view(")]}").find(rest_[0]);
    if (opening != kNowhere) {
      open_.push_back(at);
    } else if (
        closing != kNowhere && !open_.empty() &&
        tokens[open_.back()].text[0] == "([{"[closing]) {
      std::swap(tokens[open_.back()].partner, tokens[at].partner);
      open_.pop_back();
    }
    skip(length);
  }

  Tokens& result_;
  std::span<const std::string> library_folders_;
  std::string_view rest_;
  std::string_view file_;
  int line_ = 1;
  Origin origin_ = kUser;
  std::map<std::string_view, Origin> origins_;
  // The text between line markers, by file.
  std::unordered_multimap<std::string_view, std::string_view> parts_;
  std::vector<Index> open_;
};

bool Token::is_any(Words words) const {
  return std::ranges::find(words, text) != words.end();
}

Tokens::Tokens(
    std::string_view source, std::span<const std::string> library_folders)
    : source_(source) {
  Lexer(*this, library_folders).run();
}

Index Tokens::find(Range range, Words words) const {
  Index at = range.begin;
  while (at < range.end && !(*this)[at].is_any(words)) {
    at = after(at);
  }
  return std::min(at, range.end);
}

bool Tokens::contains(Range range, Words words) const {
  for (Index at = range.begin; at < range.end; ++at) {
    if ((*this)[at].is_any(words)) {
      return true;
    }
  }
  return false;
}

Index Tokens::start_of_callee(Index end) const {
  const Tokens& tokens = *this;
  const auto ends_operand = [&](Index at) {
    if (tokens[at] == ")") {
      return !tokens[tokens[at].partner - 1].is_any(
          {"if", "constexpr", "for", "while", "switch"});
    }
    return tokens[at].is_any({"]", ">"}) ||
           (tokens[at].is_name() &&
            !tokens[at].is_any({"else", "do", "return"}));
  };
  Index at = end;
  while (at != 0 && ends_operand(at - 1)) {
    at = std::min(at - 1, tokens[at - 1].partner);
    at = tokens[at] == ">" ? start_of_template_arguments(tokens, at) : at;
    if (tokens[at].is_name()) {
      at -= tokens[at - 1] == "template" ? 1 : 0;
      if (!tokens[at - 1].is_any({"::", ".", "->"})) {
        break;
      }
      --at;
    }
  }
  return at;
}

std::string& Tokens::edit(Index at) {
  const std::string_view text = tokens_.at(at).text;
  return edits_.try_emplace(text.data(), text.size(), text)
      .first->second.second;
}

void Tokens::replace(Range range, const char* text) {
  for (Index at = range.begin; at < range.end; ++at) {
    edit(at) = at == range.begin ? text : "";
  }
}

void Tokens::erase_everywhere(std::string_view name) {
  for (auto at = source_.find(name); at != kNowhere;
       at = source_.find(name, at + name.size())) {
    const char* start = source_.data() + at;
    const auto next = std::ranges::upper_bound(
        tokens_, start, {}, [](const Token& it) { return it.text.data(); });
    const Token& last = (*this)[next - tokens_.begin() - 1];
    const bool is_in_string =
        last.kind == Token::kString && start < last.text.end();
    const bool is_whole = (at == 0 || !is_in_name(source_[at - 1])) &&
                          (at + name.size() == source_.size() ||
                           !is_in_name(source_[at + name.size()]));
    if (is_whole && !is_in_string) {
      edits_[start] = {name.size(), ""};
    }
  }
}

std::string Tokens::marker(Index at) const {
  const Token& token = (*this)[at];
  const std::string file =
      token.file.empty() ? "" : " \"" + std::string(token.file) + '"';
  return "\n# " + std::to_string(token.line) + file + "\n";
}

std::string Tokens::spell(Range range) const {
  std::string text;
  for (Index at = range.begin; at < std::min(range.end, size()); ++at) {
    const Token& token = tokens_[at];
    const Token& previous = (*this)[at - 1];
    if (at == range.begin || token.line != previous.line ||
        token.file != previous.file) {
      text += marker(at);
    } else if (previous.text.end() != token.text.begin()) {
      text += ' ';
    }
    const auto edit = edits_.find(token.text.data());
    text += edit == edits_.end() ? token.text
                                 : std::string_view(edit->second.second);
  }
  return text + ' ';
}

std::string Tokens::edited() const {
  std::string text;
  const char* copied = source_.data();
  for (const auto& [start, edit] : edits_) {
    if (start >= copied) {
      text.append(copied, start).append(edit.second);
      copied = start + edit.first;
    }
  }
  return text.append(copied, source_.data() + source_.size());
}

}  // namespace uncuda::kernels
