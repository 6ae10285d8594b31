// The tokens of the user's own files and of system headers that are written in
// CUDA, and edits to them.
#pragma once

#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace uncuda::kernels {

using Index = std::size_t;
using Words = std::initializer_list<std::string_view>;

// Tokens from `begin` up to `end`.
struct Range {
  Index begin = 0;
  Index end = 0;
};

struct Token {
  enum Kind { kName, kNumber, kString, kSymbol, kEnd };

  Kind kind = kEnd;
  std::string_view text;
  // As line markers spell it, without the quotes.
  std::string_view file;
  int line = 0;
  // For a bracket, its partner if it has one. Otherwise the token itself.
  Index partner = 0;
  bool is_in_system_header = false;

  bool operator==(std::string_view other) const {
    return text == other;
  }
  bool is_any(Words words) const;
  bool is_name() const {
    return kind == kName;
  }
};

// Whether it is one of those headers of torch's that mean the virtual GPU where
// they say CUDA, as the user's own files do.
bool is_torchs_cuda_header(std::string_view file);

class Tokens {
 public:
  Tokens(std::string_view source, std::span<const std::string> library_folders);

  Index size() const {
    return tokens_.size();
  }

  // Outside the list, on either side, there is a token of kind kEnd.
  const Token& operator[](Index at) const {
    static const Token kOutside;
    return at < size() ? tokens_[at] : kOutside;
  }

  // The next token, or the one after the brackets that open here.
  Index after(Index at) const {
    return std::max(at, at < size() ? tokens_[at].partner : at) + 1;
  }

  // The first of `words` outside brackets, or else the range's end.
  Index find(Range range, Words words) const;
  // At any depth.
  bool contains(Range range, Words words) const;

  // The first token of what names a function, such as `a::b<c>` or `d[e].f`,
  // given the token after it.
  Index start_of_callee(Index end) const;

  // Each `#include`, with the header's name as its text.
  const std::vector<Token>& includes() const {
    return includes_;
  }

  // A token's text after the edits so far. Changing it is an edit.
  std::string& edit(Index at);
  // Gives the first token this text, and the others none.
  void replace(Range range, const char* text);
  // Also in the libraries, which have no tokens.
  void erase_everywhere(std::string_view name);
  // A directive that gives what follows the token's file and line.
  std::string marker(Index at) const;
  // The edited tokens, for use in another place.
  std::string spell(Range range) const;
  // The whole source with its edits, and without `#include`.
  std::string edited() const;

 private:
  friend class Lexer;

  std::string_view source_;
  std::vector<Token> tokens_;
  std::vector<Token> includes_;
  // By where they start in the source: its length there, and the new text.
  std::map<const char*, std::pair<std::size_t, std::string>> edits_;
};

}  // namespace uncuda::kernels
