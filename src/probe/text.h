// Small operations on text.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace uncuda::probe {

using Names = std::vector<std::string>;

// The parts that are not empty.
inline Names split(std::string_view text, std::string_view separators) {
  Names parts;
  while (!text.empty()) {
    const std::size_t end =
        std::min(text.find_first_of(separators), text.size());
    if (end > 0) {
      parts.emplace_back(text.substr(0, end));
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

inline std::string trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kSpaces) + 1));
}

// Only ASCII's letters change.
inline char lowered_letter(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a')
                                        : letter;
}

inline std::string lowered(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lowered_letter);
  return result;
}

}  // namespace uncuda::probe
