// Loading a shared library that is held in memory.
#pragma once

#include <string_view>

namespace uncuda::tasks::cpu {

// A handle for `dlsym`. Throws std::runtime_error with the reason. Not for two
// threads at once.
void* load_image(std::string_view image);

}  // namespace uncuda::tasks::cpu
