// What passes from a probe's process to the doctor.
//
// A message is a JSON pointer, a NUL, a kind ('s' for text, 'j' for JSON), the
// value and another NUL.
#pragma once

namespace uncuda::probe {

// The first argument of a probe's process, before the probe's name.
inline constexpr const char* kChildOption = "--as-probe";
// Set by the last message of a probe that ran to its end.
inline constexpr const char* kFinishedKey = "finished";

}  // namespace uncuda::probe
