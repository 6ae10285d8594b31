#include "bindings/probe/parts.h"
namespace uncuda::bindings {
void bind_mpi(nanobind::module_&) {}
}  // namespace uncuda::bindings
