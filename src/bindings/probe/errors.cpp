#include "bindings/probe/parts.h"
namespace uncuda::bindings {
void bind_errors(nanobind::module_&) {}
}  // namespace uncuda::bindings
