#include "kernels/lowering/lower.h"

#include <algorithm>
#include <functional>

#include "kernels/lowering/children.h"
#include "kernels/lowering/deferral.h"
#include "kernels/lowering/forms.h"
#include "kernels/lowering/host.h"
#include "kernels/lowering/keeping.h"
#include "kernels/lowering/lockstep.h"
#include "kernels/lowering/meaning.h"
#include "kernels/lowering/optimise.h"
#include "kernels/lowering/retarget.h"
#include "kernels/lowering/shared_memory.h"
#include "kernels/lowering/symbols.h"
#include "kernels/lowering/watching.h"

namespace uncuda::lowering {
namespace {

void export_only(Value description) {
  SetLinkage(description, kExternal);
  rename(description, kernels::kDeferredSymbol);
}

std::vector<std::string> lower_kernels(
    Module device, const std::vector<std::string>& kernels, Machine machine,
    const Options& options,
    const std::function<void(const std::string&, Value)>& describe,
    const std::function<void(const Entry&)>& instrument = {}) {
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
  if (instrument) {
    instrument(entries.at(0));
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
  lay_out_shared(device, codes, instrument != nullptr);
  verify(device, "its kernels were cut");
  optimise(device, machine);
  return notes;
}

}  // namespace

std::vector<std::string> lower(
    Module host, Module device, const Options& options) {
  Machine machine = machine_for(host);
  auto bounds = take_launch_bounds(device);
  give_gpu_meaning(device);
  retarget(device, host, machine);
  const std::vector<std::string> children = launch_children(device);
  set_visibility(device, options.is_relocatable);
  Host joined(host, device);
  joined.add_kernels(children);
  run_passes(
      host, "default<O" + std::to_string(options.host_level) + ">", machine);

  std::vector<std::string> kernels = joined.kernels();
  const bool is_kept = !options.deferring_command.empty() &&
                       !options.is_relocatable && !kernels.empty();
  Value file = is_kept ? keep_file(device, kernels, options.deferring_command)
                       : ConstNull(pointer());
  StripModuleDebugInfo(device);
  for (const std::string& symbol : kernels) {
    Host::describe(
        source_of(symbol), private_constant(
                               device, structure_of(
                                           {constant_text(device, symbol), file,
                                            i64(bounds[symbol])})));
  }
  if (is_kept && options.uses_gangs) {
    defer_kernels(device, kernels, file);
  }
  auto notes = lower_kernels(device, kernels, machine, options, Host::describe);
  joined.absorb(device);
  return notes;
}

std::vector<std::string> lower_deferred(
    Module device, const std::string& kernel) {
  StripModuleDebugInfo(device);
  return lower_kernels(
      device, {kernel}, machine_for(device), {},
      [](const std::string&, Value description) { export_only(description); });
}

void lower_watched(Module device, const std::string& kernel) {
  const bool allocates = std::ranges::any_of(
      std::array{"malloc", "_Znwm", "_Znam"}, [device](const char* name) {
        return GetNamedFunction(device, name) != nullptr;
      });
  Value variables = reach_kept_variables(device);
  for (Value function : functions(device)) {
    if (IsDeclaration(function) == 0) {
      inline_always(function);
    }
  }
  Watched watched{};
  lower_kernels(
      device, {kernel}, machine_for(device), {},
      [&](const std::string&, Value description) {
        export_only(private_constant(
            device,
            structure_of(
                {description, watched.sites, i64(watched.static_shared_bytes),
                 variables, i64(allocates ? 1 : 0)})));
      },
      [&](const Entry& entry) {
        refuse_unwatchable(entry);
        watched = watch(entry, variables);
        StripModuleDebugInfo(device);
        run_passes(device, "function(mem2reg)");
      });
}

}  // namespace uncuda::lowering
