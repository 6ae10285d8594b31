#include "tasks/cpu_runtime/program.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <memory>
#include <set>
#include <string_view>

#include "tasks/cpu_runtime/fatal.h"
#include "tasks/fork_safe_mutex.h"

namespace uncuda::tasks::cpu {
namespace {

struct Loaded {
  std::map<std::string, void*, std::less<>> binaries;
  std::map<Digest, std::unique_ptr<Program>> programs;
  std::set<void*> bound;
  std::uint64_t attempts = 0;
};

// The loader would map a cut-off file, and crash on touching what is missing.
bool is_whole_elf(std::string_view image) {
  const auto holds = [&](std::uint64_t offset, std::uint64_t size) {
    return offset <= image.size() && size <= image.size() - offset;
  };
  ElfW(Ehdr) header;
  if (!holds(0, sizeof header) || !image.starts_with(ELFMAG)) {
    return false;
  }
  std::memcpy(&header, image.data(), sizeof header);
  ElfW(Phdr) segment;
  if (!holds(header.e_phoff, header.e_phnum * sizeof segment)) {
    return false;
  }
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    std::memcpy(
        &segment, &image[header.e_phoff + index * sizeof segment],
        sizeof segment);
    if (!holds(segment.p_offset, segment.p_filesz)) {
      return false;
    }
  }
  return true;
}

// The loader knows libraries by their paths, and descriptors are reused. So the
// path spells out `serial`, in steps that lead nowhere.
std::string unique_path(int descriptor, std::uint64_t serial) {
  std::string path = "/proc/self/fd/";
  for (; serial != 0; serial /= 2) {
    path += serial % 2 != 0 ? "./" : ".//";
  }
  return path + std::to_string(descriptor);
}

void* open_image(
    Loaded& loaded, std::string_view image, const std::string& what) {
  if (const auto found = loaded.binaries.find(image);
      found != loaded.binaries.end()) {
    return found->second;
  }
  const auto refuse = [&](std::string_view reason) {
    return Fatal(
        kBadArguments, what + " does not load: " + std::string(reason));
  };
  if (!is_whole_elf(image)) {
    throw refuse("its binary is not a complete ELF shared object");
  }
  const int descriptor = memfd_create("uncuda-task", MFD_CLOEXEC);
  if (descriptor < 0) {
    throw refuse(std::strerror(errno));
  }
  for (std::string_view rest = image; !rest.empty();) {
    const ssize_t written = write(descriptor, rest.data(), rest.size());
    if (written < 0) {
      const int error = errno;
      close(descriptor);
      throw refuse(std::strerror(error));
    }
    rest.remove_prefix(written);
  }
  const std::string path = unique_path(descriptor, ++loaded.attempts);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  close(descriptor);
  if (handle == nullptr) {
    const std::string_view reason = dlerror();
    throw refuse(reason.substr(reason.starts_with(path) ? path.size() + 2 : 0));
  }
  loaded.binaries.emplace(image, handle);
  return handle;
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
