// Platforms without rebinding: no symbol is found, so callers fall back.
#include "redirect/rebinding.h"

namespace uncuda::redirect {

void* find_symbol(std::string_view /*library_prefix*/, const char* /*symbol*/) {
  return nullptr;
}

Rebinding::Rebinding(std::span<const Hook> /*hooks*/) {}

Rebinding::~Rebinding() = default;

}  // namespace uncuda::redirect
