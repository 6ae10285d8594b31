#include "probe/child/registry.h"

#include <exception>

#include "probe/child/report.h"
#include "probe/platform/system.h"
#include "probe/wire.h"

namespace uncuda::probe::child {

void run(Arguments words) {
  if (words.empty() || !registry().contains(words[0]) ||
      !platform::become_child()) {
    return;
  }
  try {
    registry().at(words[0])(words.subspan(1));
  } catch (const std::exception& error) {
    result()["error"].set(error.what());
  }
  result()[kFinishedKey].set(true);
  // Vendors' exit handlers are slow, and some crash.
  platform::end_at_once(0);
}

}  // namespace uncuda::probe::child
