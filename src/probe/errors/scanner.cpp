#include "probe/errors/scanner.h"

#include <algorithm>
#include <cstring>

#include "probe/errors/line.h"
#include "probe/platform/system.h"

namespace uncuda::probe::errors {
namespace {

constexpr std::size_t kLongLine = 1 << 16;
// More than any label and message take together.
constexpr std::size_t kOverlap = 512;
constexpr std::size_t kExcerptBefore = 80;
constexpr std::size_t kExcerptSize = 200;

// A line with none of these reports no error, and is not looked at further.
constexpr std::string_view kAnchors[] = {"rror", "ERR",  "_STATUS_", "fail",
                                         "Fail", "FAIL", "of memory"};

// Where the lines with an anchor start, in order.
std::vector<std::size_t> suspect_lines(std::string_view text) {
  std::vector<std::size_t> starts;
  for (const std::string_view anchor : kAnchors) {
    const auto sorted = static_cast<std::ptrdiff_t>(starts.size());
    for (std::size_t at = platform::find_bytes(text, anchor); at != kNowhere;) {
      std::size_t start = at;
      for (const char* bytes = text.data();
           start > 0 && bytes[start - 1] != '\n';) {
        --start;
      }
      starts.push_back(start);
      at = platform::find_bytes(
          text, anchor, std::min(text.find('\n', at), text.size()));
    }
    std::inplace_merge(starts.begin(), starts.begin() + sorted, starts.end());
  }
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  return starts;
}

std::int64_t count_lines(std::string_view text) {
  std::int64_t count = 0;
  const char* at = text.data();
  const char* end = at + text.size();
  while ((at = static_cast<const char*>(std::memchr(at, '\n', end - at))) !=
         nullptr) {
    ++at;
    ++count;
  }
  return count;
}

// A sequence that is cut short stays, to be completed by the next bytes.
std::string without_colours(std::string_view line) {
  std::string plain;
  for (std::size_t at = 0;
       (at = platform::find_bytes(line, "\x1b[")) != kNowhere;) {
    const std::size_t last = line.find_first_not_of("0123456789;:?", at + 2);
    if (last == kNowhere) {
      break;
    }
    plain += line.substr(0, at);
    line.remove_prefix(last + 1);
  }
  return plain += line;
}

std::string excerpt_of(std::string_view line, std::size_t offset) {
  // A progress bar ends with a carriage return, and is not part of the error.
  const std::size_t start = std::max(
      line.rfind('\r', offset) + 1, offset - std::min(offset, kExcerptBefore));
  line = line.substr(start, kExcerptSize);
  std::string excerpt(line.substr(0, line.find('\r')));
  std::ranges::replace_if(
      excerpt, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; },
      ' ');
  return excerpt;
}

}  // namespace

void Scanner::feed(std::string_view bytes) {
  pending_ += bytes;
  if (bytes.find('\n') != kNowhere) {
    const std::size_t complete = pending_.rfind('\n') + 1;
    scan_lines(std::string_view(pending_).substr(0, complete));
    pending_.erase(0, complete);
  }
  if (pending_.size() > kLongLine) {
    scan_start_of_long_line();
  }
}

const std::vector<Sighting>& Scanner::finish() {
  feed("\n");
  return sightings_;
}

void Scanner::scan_lines(std::string_view lines) {
  std::size_t counted = 0;
  for (const std::size_t start : suspect_lines(lines)) {
    line_number_ += count_lines(lines.substr(counted, start - counted));
    counted = start;
    const std::size_t end = lines.find('\n', start);
    record(without_colours(lines.substr(start, end - start)), kNowhere);
  }
  line_number_ += count_lines(lines.substr(counted));
}

void Scanner::scan_start_of_long_line() {
  pending_ = without_colours(pending_);
  if (pending_.size() <= 2 * kOverlap) {
    return;
  }
  // The rest must not start inside a word, which would look like a new one.
  std::size_t cut = pending_.size() - kOverlap;
  const std::size_t earliest = cut - kOverlap;
  while (cut > earliest && is_word_character(pending_[cut - 1])) {
    --cut;
  }
  if (!suspect_lines(pending_).empty()) {
    record(pending_, cut);
  }
  pending_.erase(0, cut);
}

void Scanner::record(std::string_view line, std::size_t limit) {
  for (const auto& [code, offset] : mentions_in(line)) {
    if (offset >= limit) {
      return;
    }
    const auto seen = std::ranges::find(sightings_, code, &Sighting::code);
    if (seen == sightings_.end()) {
      sightings_.push_back(
          {code, line_number_, line_number_, 1, excerpt_of(line, offset)});
    } else if (seen->last_line != line_number_) {
      seen->last_line = line_number_;
      ++seen->line_count;
    }
  }
}

}  // namespace uncuda::probe::errors
