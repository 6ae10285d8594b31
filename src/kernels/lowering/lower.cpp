#include "kernels/lowering/lower.h"

#include "kernels/lowering/children.h"
#include "kernels/lowering/deferral.h"
#include "kernels/lowering/forms.h"
#include "kernels/lowering/host.h"
#include "kernels/lowering/lockstep.h"
#include "kernels/lowering/meaning.h"
#include "kernels/lowering/optimise.h"
#include "kernels/lowering/retarget.h"
#include "kernels/lowering/shared_memory.h"
#include "kernels/lowering/symbols.h"

namespace uncuda::lowering {
namespace {

std::vector<std::string> lower_kernels(
    Module device, const std::vector<std::string>& kernels, Machine machine,
    const Options& options, void (*describe)(const std::string&, Value)) {
  configure_for_device();
  const std::vector<Entry> entries = flatten(device, kernels, machine);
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
    describe(entry.symbol, description);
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
  return notes;
}

}  // namespace

std::vector<std::string> lower(
    Module host, Module device, const Options& options) {
  Machine machine = machine_for(host);
  give_gpu_meaning(device);
  retarget(device, host, machine);
  const std::vector<std::string> children = launch_children(device);
  set_visibility(device, options.is_relocatable);
  Host joined(host, device);
  joined.add_kernels(children);
  run_passes(
      host, "default<O" + std::to_string(options.host_level) + ">", machine);

  std::vector<std::string> kernels = joined.kernels();
  if (!options.deferring_command.empty() && options.uses_gangs &&
      !options.is_relocatable) {
    defer_kernels(device, kernels, options.deferring_command);
  }
  auto notes = lower_kernels(device, kernels, machine, options, Host::describe);
  joined.absorb(device);
  return notes;
}

std::vector<std::string> lower_deferred(
    Module device, const std::string& kernel) {
  return lower_kernels(
      device, {kernel}, machine_for(device), {},
      [](const std::string&, Value description) {
        SetLinkage(description, kExternal);
        rename(description, kernels::kDeferredSymbol);
      });
}

}  // namespace uncuda::lowering
