// What Linux and macOS do differently, for the code that they share.
#pragma once

#include <string>

namespace uncuda::probe::platform {

// The descriptor on which a child sends its report.
inline constexpr int kReportDescriptor = 3;

char** environment();
// Has the system end this process when its parent ends.
void end_with_parent();
// The file behind a handle that dlopen gave for `name`.
std::string file_of(void* handle, const std::string& name);
// Whether dlopen failed for want of the file itself.
bool says_absent(const std::string& error, const std::string& name);

}  // namespace uncuda::probe::platform
