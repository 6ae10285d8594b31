#include "bindings/tasks/parts.h"
namespace uncuda::bindings {
void bind_host(nanobind::module_&) {}
}  // namespace uncuda::bindings
