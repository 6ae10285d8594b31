#include "probe/errors/line.h"

#include <algorithm>
#include <charconv>

#include "probe/platform/system.h"

namespace uncuda::probe::errors {
namespace {

constexpr std::string_view kNamePrefixes[] = {
    "cudaerror",  "cuda_error_", "hiperror", "cublas_status_",
    "acl_error_", "err0",        "err9"};

// Words that a number or message of the table follows.
struct Label {
  std::string_view words;
  const Table* table;
};

constexpr Label kLabels[] = {
    {"cuda error", &kCudaRuntime},
    {"cuda runtime error", &kCudaRuntime},
    {"cuda kernel error", &kCudaRuntime},
    {"cuda failure", &kCudaRuntime},
    {"cudaerror", &kCudaRuntime},
    {"cuda driver error", &kCudaDriver},
    {"error [cuda]", &kCudaDriver},
    {"hip error", &kHip},
    {"hip runtime error", &kHip},
    {"hip failure", &kHip},
    {"error [hip]", &kHip},
    {"cublas error", &kCublas},
    {"cublas api failed with status", &kCublas},
    {"acl error", &kAscend},
    {"error code", &kAscend},
    {"error_code", &kAscend},
    {"errorcode", &kAscend},
    {"errcode", &kAscend},
    {"retcode", &kAscend},
    {"ret", &kAscend},
    {"result", &kAscend},
};

// torch's allocators report a failure in words of their own.
struct Phrase {
  std::string_view words;
  const Table* table;
  int number;
};

constexpr Phrase kPhrases[] = {
    {"cuda out of memory", &kCudaRuntime, 2},
    {"hip out of memory", &kHip, 2},
    {"npu out of memory", &kAscend, 207001},
};

// The next place where the words stand at the start of a word.
std::size_t find_start(
    std::string_view line, std::string_view words, std::size_t from = 0) {
  std::size_t at = platform::find_bytes(line, words, from);
  while (at != kNowhere && at > 0 && is_word_character(line[at - 1])) {
    at = platform::find_bytes(line, words, at + 1);
  }
  return at;
}

std::string_view first_word(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(text, is_word_character)};
}

// Skips what may stand between a label and its code, as in "error code is: ".
std::string_view after_filler(std::string_view text) {
  while (true) {
    text.remove_prefix(
        std::min(text.find_first_not_of(" \t:=#(['\""), text.size()));
    const std::string_view word = first_word(text);
    // One of CUDA's messages starts with "is using".
    if ((word != "is" && word != "code" && word != "status") ||
        text.starts_with("is using")) {
      return text;
    }
    text.remove_prefix(word.size());
  }
}

const Code* numbered_at(const Table& table, std::string_view text) {
  const std::string_view word = first_word(text);
  const char* start = word.data();
  const char* end = start + word.size();
  int number = 0;
  const auto [stop, error] = std::from_chars(start, end, number);
  // Part of a fraction, a date, a time or a count such as 2/10.
  const std::string_view rest = text.substr(word.size());
  const bool goes_on = rest.size() > 1 && rest[1] >= '0' && rest[1] <= '9' &&
                       std::string_view(".-/:").find(rest[0]) != kNowhere;
  return error == std::errc() && stop == end && !goes_on
             ? find_number(table, number)
             : nullptr;
}

// Any program may print "error code 100000". Few others have a 507015.
bool is_plausible(const Code& code, const Label& label, std::string_view line) {
  if (code.table != &kAscend) {
    return true;
  }
  if (label.words.starts_with("err") && code.number / 1000 % 100 == 7) {
    return true;
  }
  constexpr std::string_view kSigns[] = {
      "acl", "npu", "torch_npu", "ascend", "runtime result", "runtime("};
  return std::ranges::any_of(kSigns, [&](std::string_view sign) {
    return find_start(line, sign) != kNowhere;
  });
}

template <typename Read>
void collect(
    std::string_view line, std::string_view words, std::vector<Mention>& found,
    const Read& read) {
  for (std::size_t at = find_start(line, words); at != kNowhere;
       at = find_start(line, words, at + 1)) {
    const Code* code = read(line.substr(at));
    if (code != nullptr && code->number != 0) {
      found.push_back({code, at});
    }
  }
}

}  // namespace

bool is_word_character(char character) {
  return (character >= 'a' && character <= 'z') ||
         (character >= 'A' && character <= 'Z') ||
         (character >= '0' && character <= '9') || character == '_';
}

std::vector<Mention> mentions_in(std::string_view line) {
  const std::string lower = in_lower_case(line);
  std::vector<Mention> found;
  for (const std::string_view prefix : kNamePrefixes) {
    collect(lower, prefix, found, [](std::string_view text) {
      return find_name(first_word(text));
    });
  }
  for (const Phrase& phrase : kPhrases) {
    collect(lower, phrase.words, found, [&](std::string_view) {
      return find_number(*phrase.table, phrase.number);
    });
  }
  for (const Label& label : kLabels) {
    collect(lower, label.words, found, [&](std::string_view text) {
      text.remove_prefix(label.words.size());
      const Code* code = nullptr;
      if (first_word(text).empty()) {
        text = after_filler(text);
        code = numbered_at(*label.table, text);
        code = code != nullptr ? code : find_message(*label.table, text);
      }
      return code != nullptr && is_plausible(*code, label, lower) ? code
                                                                  : nullptr;
    });
  }
  // torch's warning when CUDA does not start ends in "Error 804: ...".
  if (platform::find_bytes(lower, "cudagetdevicecount") != kNowhere) {
    constexpr std::string_view kWords = "error ";
    collect(lower, kWords, found, [&](std::string_view text) {
      return numbered_at(kCudaRuntime, text.substr(kWords.size()));
    });
  }
  std::ranges::stable_sort(found, {}, &Mention::offset);
  return found;
}

}  // namespace uncuda::probe::errors
