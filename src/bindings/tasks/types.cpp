#include "bindings/tasks/parts.h"
namespace uncuda::bindings {
void bind_task_types(nanobind::module_&) {}
}  // namespace uncuda::bindings
