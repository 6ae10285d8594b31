// The functions of libtorch that are intercepted to translate devices.
#pragma once

#include <memory>

#include "redirect/rebinding.h"

namespace uncuda::redirect {

// Whether the loaded torch exports everything that the hooks call.
bool can_attach_hooks();

// Attaches the hooks for the current target until the result is destroyed.
// Throws std::runtime_error, with nothing changed, if that cannot be done.
std::unique_ptr<Rebinding> attach_hooks();

}  // namespace uncuda::redirect
