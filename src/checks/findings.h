// What `--sanitize` has found. None of this may be called under the lock.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace uncuda::checks {

struct Finding {
  // docs/reference/sanitize.md lists them.
  std::string_view kind;
  std::string summary;
  // A sentence for each access that takes part.
  std::vector<std::string> sides;
  std::string_view fix;
  // Of two findings of one kind with the same identity, only one is told.
  std::string identity;
};

// Prints it, and adds it to the file that `uncuda run` reads. Without such a
// file the process ends with status 1, unless the findings are taken.
void report(const Finding& finding);

// ", at train.py:3", or nothing, for `Work::lines`.
std::string at_lines(std::string_view lines);

// "1 byte", or "2 bytes".
std::string in_bytes(std::size_t count);

// The text of those since the last call, which may then be told again. It is
// valid until the thread's next call.
extern "C" const char* uncuda_take_findings();

}  // namespace uncuda::checks
