// Recognises error codes in one line of a log.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "probe/errors/codes.h"

namespace uncuda::probe::errors {

inline constexpr std::size_t kNowhere = std::string_view::npos;

struct Mention {
  const Code* code;
  std::size_t offset;
};

// A name counts anywhere. A number or a message counts only straight after
// words that announce an error. Success is never a mention.
std::vector<Mention> mentions_in(std::string_view line);

bool is_word_character(char character);

}  // namespace uncuda::probe::errors
