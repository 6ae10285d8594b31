// The host's side of a file, and how the device's side is joined to it.
#pragma once

#include <map>

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

class Host {
 public:
  // Reads what clang registers with the CUDA runtime.
  explicit Host(Module module);

  // The kernels' names in the device's module.
  std::vector<std::string> kernels() const;

  // Makes each `__device__` variable and its shadow on the host one variable,
  // which device code must then expect the host to read and change.
  void share_variables(Module device);

  // Has the kernel registered with the engine. `description` is in `device`.
  void register_kernel(const std::string& name, Value description);

  // Moves all of the device's module into the host's, which then calls the
  // engine in place of the CUDA runtime.
  void absorb(Module device);

 private:
  // Gives the host's module a name for a definition of the device's.
  Value import(Value global);

  Module module_;
  // The calls that register them, by their names on the device.
  std::map<std::string, Value> kernels_;
  std::map<std::string, Value> variables_;
  std::vector<std::string> to_make_internal_;
};

}  // namespace uncuda::lowering
