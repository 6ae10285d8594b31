#include "tasks/cpu_runtime/program.h"

#include <dlfcn.h>

#include <map>
#include <memory>
#include <set>
#include <string_view>

#include "tasks/cpu_runtime/fatal.h"
#include "tasks/cpu_runtime/image.h"
#include "tasks/fork_safe_mutex.h"

namespace uncuda::tasks::cpu {
namespace {

struct Loaded {
  std::map<std::string, void*, std::less<>> binaries;
  std::map<Digest, std::unique_ptr<Program>> programs;
  std::set<void*> bound;
};

void* open_image(
    Loaded& loaded, std::string_view image, const std::string& what) {
  if (const auto found = loaded.binaries.find(image);
      found != loaded.binaries.end()) {
    return found->second;
  }
  try {
    return loaded.binaries.emplace(image, load_image(image)).first->second;
  } catch (const std::runtime_error& error) {
    throw Fatal(kBadArguments, what + " does not load: " + error.what());
  }
}

template <typename Function>
bool find(Function*& function, void* handle, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(handle, name));
  return function != nullptr;
}

template <typename Function>
void require(
    Function*& function, void* handle, const char* name,
    const std::string& what) {
  if (!find(function, handle, name)) {
    throw Fatal(
        kBadArguments,
        what + " does not export " + name + " (is it extern \"C\"?)");
  }
}

const char* name_or(const CallableName& name, const char* otherwise) {
  return name.length != 0 ? name.text.data() : otherwise;
}

void load_kernel(
    Loaded& loaded, const ChipCallableHeader& callable, int index,
    Program& program) {
  const int func_id = callable.child_func_ids[index];
  const std::string what = "kernel " + std::to_string(func_id);
  if (func_id < 0 || func_id >= kMaxChildren ||
      program.kernels[func_id].entry != nullptr) {
    throw Fatal(
        kBadArguments, what + ": each func_id must be 0 to 31, and used once");
  }
  Kernel& kernel = program.kernels[func_id];
  kernel.func_id = func_id;
  const CallableHeader& child = callable.child(index);
  void* handle = open_image(
      loaded, {callable.child_binary(index), child.binary_size}, what);
  require(kernel.entry, handle, "kernel_entry", what);
  for (int entry = 0; entry < child.sig_count; ++entry) {
    if (child.signature[entry] != ArgDirection::SCALAR) {
      kernel.directions.push_back(child.signature[entry]);
    }
  }
}

}  // namespace

Program& load(
    const ChipCallableHeader& callable, const Operations& operations) {
  const std::lock_guard lock(fork_safe_mutex<Loaded>());
  // Never destroyed, since other threads may still run at exit.
  static Loaded& loaded = *new Loaded;
  const Digest digest = callable.digest();
  if (const auto found = loaded.programs.find(digest);
      found != loaded.programs.end()) {
    return *found->second;
  }
  auto program = std::make_unique<Program>();
  const std::string what = "the orchestration";
  void* handle = open_image(
      loaded, {callable.binary(), callable.common.binary_size}, what);
  require(
      program->entry, handle,
      name_or(callable.func_name, "aicpu_orchestration_entry"), what);
  find(
      program->config, handle,
      name_or(callable.config_name, "aicpu_orchestration_config"));
  for (int index = 0; index < callable.child_count; ++index) {
    load_kernel(loaded, callable, index, *program);
  }
  // Another program with this binary may be running, so bind it only once.
  if (void (*bind)(const Operations*) = nullptr;
      find(bind, handle, "uncuda_bind_operations") &&
      loaded.bound.insert(handle).second) {
    bind(&operations);
  }
  return *(loaded.programs[digest] = std::move(program));
}

}  // namespace uncuda::tasks::cpu
