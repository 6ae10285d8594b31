// The engine's way to the checker of streams, for what `Events` cannot say.
#pragma once

#include <span>

#include "checks/footprint.h"

namespace uncuda::checks {

struct Touch {
  Footprint bytes;
  bool writes;
};
void note_touches(const Work& work, std::span<const Touch> touches);

}  // namespace uncuda::checks
