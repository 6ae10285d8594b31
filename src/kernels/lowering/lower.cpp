#include "kernels/lowering/lower.h"

#include "kernels/lowering/forms.h"
#include "kernels/lowering/host.h"
#include "kernels/lowering/lockstep.h"
#include "kernels/lowering/meaning.h"
#include "kernels/lowering/optimise.h"
#include "kernels/lowering/retarget.h"
#include "kernels/lowering/shared_memory.h"
#include "kernels/lowering/symbols.h"

namespace uncuda::lowering {

std::vector<std::string> lower(Module host, Module device, Options options) {
  Machine machine = machine_for(host);
  give_gpu_meaning(device);
  retarget(device, host, machine);
  set_visibility(device, options.is_relocatable);
  Host joined(host, device);
  run_passes(
      host, "default<O" + std::to_string(options.host_level) + ">", machine);

  configure_for_device();
  const std::vector<Entry> entries = flatten(device, joined.kernels(), machine);
  refuse_gpu_code(device);
  if (!options.is_relocatable) {
    refuse_calls_elsewhere(device);
  }
  for (Value function : functions(device)) {
    if (IsDeclaration(function) == 0) {
      keep_in_step(function);
    }
  }

  std::vector<std::string> notes;
  std::set<Value> codes;
  const Forms forms(device, machine, options.is_relocatable);
  for (const Entry& entry : entries) {
    const auto [description, code, obstacle] =
        forms.lower(entry, options.uses_gangs);
    codes.insert(code);
    Host::describe(entry.symbol, description);
    if (!obstacle.empty()) {
      notes.push_back(
          "kernel " + readable(entry.symbol) + " runs on fibers, because " +
          obstacle);
    }
  }
  run_passes(device, "globaldce");
  lay_out_shared(device, codes);
  verify(device, "its kernels were cut");
  optimise(device, machine);
  joined.absorb(device);
  return notes;
}

}  // namespace uncuda::lowering
