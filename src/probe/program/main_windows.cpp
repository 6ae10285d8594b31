#include "probe/platform/system.h"
#include "probe/program/program.h"

// `main` would get its arguments in the legacy code page.
int wmain(int count, wchar_t** words) {
  uncuda::probe::Names arguments;
  for (int at = 1; at < count; ++at) {
    arguments.push_back(uncuda::probe::platform::to_utf8(words[at]));
  }
  return uncuda::probe::run_program(arguments);
}
