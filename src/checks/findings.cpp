#include "checks/findings.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <set>
#include <utility>

#include "checks/modes.h"

namespace uncuda::checks {
namespace {

struct Told {
  std::set<std::string> identities;
  std::string untaken;
  // The process that has findings of which nobody else knows, or 0.
  pid_t owing = 0;
};
// Never destroyed: kernels run in static destructors too.
Told* const told = new Told;

// The library is unloaded after all that use it.
const struct ExitStatus {
  ~ExitStatus() {
    if (told->owing == getpid()) {
      std::fflush(nullptr);
      _exit(1);
    }
  }
} kExitStatus;

// One write, so that processes do not mix their findings.
bool pass_on(const std::string& text) {
  const char* path = std::getenv("_UNCUDA_FINDINGS");
  const int file =
      path != nullptr ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) {
    return false;
  }
  const bool is_written = write(file, text.c_str(), text.size() + 1) > 0;
  close(file);
  return is_written;
}

}  // namespace

void report(const Finding& finding) {
  std::string text = std::string(finding.kind) + ": " + finding.summary + "\n";
  for (const std::string& side : finding.sides) {
    text += "  " + side + "\n";
  }
  text.append("  Fix: ").append(finding.fix).append("\n");
  const auto lock = lock_checks();
  if (told->identities.insert(std::string(finding.kind) + finding.identity)
          .second) {
    std::fprintf(stderr, "uncuda: %s", text.c_str());
    told->untaken += text;
    told->owing = pass_on(text) ? told->owing : getpid();
  }
}

std::string at_lines(std::string_view lines) {
  const std::size_t cut = lines.find('\n');
  if (cut == std::string_view::npos || lines.size() == 1) {
    return "";
  }
  const std::string library(lines.substr(0, cut));
  const std::string user(lines.substr(cut + 1));
  return ", at " + (library.empty() || user.empty()
                        ? library + user
                        : user + " (in " + library + ")");
}

std::string in_bytes(std::size_t count) {
  return std::to_string(count) + (count == 1 ? " byte" : " bytes");
}

const char* uncuda_take_findings() {
  thread_local std::string taken;
  const auto lock = lock_checks();
  taken = std::exchange(*told, {}).untaken;
  return taken.c_str();
}

}  // namespace uncuda::checks
