// Finds the error codes in a log of any size, in bounded memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "probe/errors/codes.h"

namespace uncuda::probe::errors {

struct Sighting {
  const Code* code;
  std::int64_t first_line;
  std::int64_t last_line;
  std::int64_t line_count;
  // From the first line, without control characters.
  std::string excerpt;
};

class Scanner {
 public:
  // The next bytes, in any encoding that extends ASCII, cut anywhere.
  void feed(std::string_view bytes);
  // Each code once, in the order of first appearance.
  const std::vector<Sighting>& finish();

 private:
  void scan_lines(std::string_view lines);
  void scan_start_of_long_line();
  // Only mentions that start before `limit` count.
  void record(std::string_view line, std::size_t limit);

  // The line that has not ended yet.
  std::string pending_;
  std::int64_t line_number_ = 1;
  std::vector<Sighting> sightings_;
};

}  // namespace uncuda::probe::errors
