// The host's side of a file, and how the device's side is joined to it.
#pragma once

#include "kernels/lowering/ir.h"

namespace uncuda::lowering {

// The name of a kernel's description, which either module may declare.
std::string description_of(const std::string& kernel);

// The name under which `Host::describe` is given its `KernelSource`.
inline std::string source_of(const std::string& kernel) {
  return kernel + ".source";
}

class Host {
 public:
  // Has the host's module call the engine in place of the CUDA runtime. Each
  // `__device__` variable and its shadow on the host become one variable, so
  // neither module may have been optimised yet.
  Host(Module module, Module device);

  // Adds kernels that device code launches.
  void add_kernels(const std::vector<std::string>& kernels);

  // The names of the kernels that can be launched.
  const std::vector<std::string>& kernels() const {
    return kernels_;
  }

  // Gives the description of one, which is in the device's module.
  static void describe(const std::string& kernel, Value description);

  // Moves all of the device's module into the host's.
  void absorb(Module device);

 private:
  void share_variables(Module device);
  void register_kernels(Module device);
  // Gives the host's module a name for a definition of the device's.
  Value import(Value global);

  Module module_;
  std::vector<std::string> kernels_;
  std::vector<std::string> to_make_internal_;
};

}  // namespace uncuda::lowering
