#include "bindings/probe/parts.h"
namespace uncuda::bindings {
void bind_cublas(nanobind::module_&) {}
}  // namespace uncuda::bindings
