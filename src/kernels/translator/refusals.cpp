#include "kernels/translator/refusals.h"

#include <algorithm>

#include "kernels/translator/deferred.h"
#include "kernels/translator/inline_ptx.h"

namespace uncuda::kernels {

void Refusals::add(
    const Token& token, const std::string& feature, std::string advice,
    std::string_view subject, bool only_if_used) {
  subject = subject.empty() ? feature : subject;
  if (!token.is_in_system_header &&
      seen_.emplace(token.file, subject, only_if_used).second) {
    (only_if_used ? if_used : certain)
        .push_back(refusal_at(token, feature, std::move(advice)));
  }
}

Refusals refuse(Tokens& tokens) {
  Refusals refusals;
  refuse_libraries(tokens, refusals);
  refuse_device_names(tokens, refusals);
  refuse_calls(tokens, refusals);
  refuse_torch_names(tokens, refusals);
  std::ranges::move(rewrite_ptx(tokens), std::back_inserter(refusals.if_used));
  return refusals;
}

std::optional<Refusal> explain_undeclared(std::string_view name) {
  for (const auto find : {missing_library, missing_call, missing_device_name}) {
    if (auto refusal = find(name)) {
      return refusal;
    }
  }
  return std::nullopt;
}

bool is_among(const Token& include, std::span<const std::string_view> starts) {
  const std::string_view path = include.text;
  const bool is_quoted = *(path.data() - 1) == '"';
  return std::ranges::any_of(starts, [&](std::string_view start) {
    // A program has headers of its own, as "cufft_utils.h" and "nccl.hpp".
    const bool may_be_own =
        is_quoted && start.find('/') == std::string_view::npos &&
        (path.size() > start.size() + 5 || !path.ends_with(".h"));
    return path.starts_with(start) && !may_be_own;
  });
}

std::vector<std::string_view> words_in(std::string_view list) {
  std::vector<std::string_view> words;
  while (!list.empty()) {
    words.push_back(list.substr(0, list.find(' ')));
    list.remove_prefix(std::min(words.back().size() + 1, list.size()));
  }
  return words;
}

}  // namespace uncuda::kernels
