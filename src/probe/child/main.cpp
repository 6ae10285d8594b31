#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <csignal>
#include <cstdio>
#include <exception>
#include <vector>

#include "probe/child/registry.h"
#include "probe/child/report.h"
#include "probe/wire.h"

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int count, char** words) {
  using namespace uncuda::probe;
  const auto probe = child::registry().find(count > 1 ? words[1] : "");
  if (probe == child::registry().end() ||
      fcntl(kReportDescriptor, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("This is a part of `uncuda doctor`; run that.\n", stderr);
    return 2;
  }
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  std::setvbuf(stdout, nullptr, _IONBF, 0);

  try {
    probe->second(std::vector<std::string>(words + 2, words + count));
  } catch (const std::exception& error) {
    child::result()["error"].set(error.what());
  }
  child::result()[kFinishedKey].set(true);
  // Vendors' exit handlers are slow, and some crash.
  _exit(0);
}
