#include "bindings/tasks/parts.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_tasks, module) {
  uncuda::bindings::bind_task_types(module);
  uncuda::bindings::bind_chip(module);
  uncuda::bindings::bind_host(module);
}
