// Runs the compiler whose command is given. What it prints is the job's output.
#include <spawn.h>
#include <sys/wait.h>

#include <system_error>
#include <vector>

#include "probe/child/registry.h"
#include "probe/child/report.h"
#include "probe/platform/posix.h"

namespace uncuda::probe::installation {
namespace {

bool succeeds(
    child::Arguments command, const std::vector<const char*>& options) {
  std::vector<const char*> words;
  for (const std::string& word : command) {
    words.push_back(word.c_str());
  }
  words.insert(words.end(), options.begin(), options.end());
  words.push_back(nullptr);
  pid_t process = 0;
  if (const int error = posix_spawnp(
          &process, words[0], nullptr, nullptr,
          const_cast<char* const*>(words.data()), platform::environment())) {
    throw std::system_error(error, std::generic_category());
  }
  int status = 0;
  return waitpid(process, &status, 0) == process && status == 0;
}

void probe_compiler(child::Arguments command) {
  child::result()["runs"].set(succeeds(command, {"--version"}));
  // <latch> came with g++ 11, the oldest that will do.
  child::result()["has_cxx20"].set(succeeds(
      command, {"-std=c++20", "-fsyntax-only", "-include", "latch", "-x", "c++",
                "/dev/null"}));
}

const child::Registration registration("compiler", probe_compiler);

}  // namespace
}  // namespace uncuda::probe::installation
