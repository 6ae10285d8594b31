// Reads the text of Linux's /proc/cpuinfo.
#pragma once

#include "probe/text.h"

namespace uncuda::probe::platform {

// Arm's processors have no name there, so theirs is made from their numbers.
std::string processor_name(const std::string& cpuinfo);
Names half_instructions(const std::string& cpuinfo);

}  // namespace uncuda::probe::platform
