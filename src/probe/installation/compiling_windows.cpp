// uncuda compiles nothing on Windows, so it needs neither of these.
#include "probe/installation/checks.h"

namespace uncuda::probe::installation {

Names check_compiler(const Runner&, Checks& checks) {
  checks.push_back(
      {"C++ compiler", Status::kSkipped,
       "the virtual GPU and CUDA kernels need Linux; use WSL for them"});
  return {};
}

Json check_cache(Checks&) {
  return {{"folder", nullptr}, {"free_mb", nullptr}};
}

}  // namespace uncuda::probe::installation
