// The `_tasks` module.
#pragma once

#include <nanobind/nanobind.h>

namespace uncuda::bindings {

void bind_tensor(nanobind::module_& module);
void bind_orchestrator(nanobind::module_& module);
void bind_task_types(nanobind::module_& module);
void bind_chip(nanobind::module_& module);
void bind_host(nanobind::module_& module);

}  // namespace uncuda::bindings
