#include "bindings/tasks/parts.h"
namespace uncuda::bindings {
void bind_chip(nanobind::module_&) {}
}  // namespace uncuda::bindings
