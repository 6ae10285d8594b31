#include "probe/errors/codes.h"

#include <charconv>
#include <map>
#include <optional>

#include "probe/errors/scanner.h"
#include "probe/text.h"

namespace uncuda::probe::errors {
namespace {

std::optional<int> whole_number(std::string_view text) {
  const bool is_hex = text.starts_with("0x");
  const char* end = text.data() + text.size();
  int number = 0;
  const auto [stop, error] = std::from_chars(
      text.data() + (is_hex ? 2 : 0), end, number, is_hex ? 16 : 10);
  return error == std::errc() && stop == end ? std::optional(number)
                                             : std::nullopt;
}

// Without the spaces, quotes and punctuation that come along with a paste.
std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kAround = " \t\r\n'\"`()[].,:;";
  const std::size_t first = text.find_first_not_of(kAround);
  return first == std::string_view::npos
             ? std::string_view()
             : text.substr(first, text.find_last_not_of(kAround) + 1 - first);
}

}  // namespace

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char *at = lower.data(), *end = at + lower.size(); at != end; ++at) {
    if (*at >= 'A' && *at <= 'Z') {
      *at += 'a' - 'A';
    }
  }
  return lower;
}

const std::vector<Code>& all_codes() {
  static const std::vector<Code> codes = [] {
    std::vector<Code> all;
    add_gpu_codes(all);
    add_cublas_codes(all);
    add_ascend_codes(all);
    add_torch_npu_codes(all);
    return all;
  }();
  return codes;
}

const Code* find_number(const Table& table, int number) {
  for (const Code& code : all_codes()) {
    if (code.table == &table && code.number == number) {
      return &code;
    }
  }
  return nullptr;
}

const Code* find_name(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string, const Code*, std::less<>> names;
    for (const Code& code : all_codes()) {
      if (!code.name.empty()) {
        names[in_lower_case(code.name)] = &code;
      }
    }
    return names;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const Code* find_message(const Table& table, std::string_view text) {
  const Code* best = nullptr;
  std::size_t longest = 0;
  for (const Code& code : all_codes()) {
    if (code.table != &table) {
      continue;
    }
    const std::size_t size = code.message.size();
    if (size > longest && std::ranges::equal(
                              code.message, text.substr(0, size), {},
                              lowered_letter, lowered_letter)) {
      best = &code;
      longest = size;
    }
  }
  return best;
}

std::vector<const Code*> look_up(std::string_view query) {
  const std::string text = in_lower_case(trimmed(query));
  if (const Code* code = find_name(text)) {
    return {code};
  }
  std::vector<const Code*> found;
  const std::optional<int> number = whole_number(text);
  for (const Code& code : all_codes()) {
    // An ERR code is never written without its letters.
    if ((number == code.number && code.table != &kTorchNpu) ||
        (!text.empty() && text == in_lower_case(trimmed(code.message)))) {
      found.push_back(&code);
    }
  }
  if (found.empty()) {
    Scanner scanner;
    scanner.feed(query);
    for (const Sighting& sighting : scanner.finish()) {
      found.push_back(sighting.code);
    }
  }
  return found;
}

}  // namespace uncuda::probe::errors
