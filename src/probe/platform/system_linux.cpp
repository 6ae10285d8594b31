#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "probe/platform/posix.h"
#include "probe/platform/system.h"

namespace uncuda::probe::platform {
namespace {

bool mentions(std::string_view text, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [lower = lowered(text)](const char* word) {
    return lower.find(word) != std::string::npos;
  });
}

}  // namespace

System this_system() {
  return System::kLinux;
}

std::string library_path_variable() {
  return "LD_LIBRARY_PATH";
}

std::string driver_log() {
  return "`dmesg`";
}

Release release() {
  utsname names{};
  uname(&names);
  const std::string kernel = names.release;
  std::string groups;
  std::getline(std::ifstream("/proc/1/cgroup"), groups, '\0');
  return {
      names.sysname,
      names.version,
      names.machine,
      names.sysname + ("-" + kernel) + "-" + names.machine,
      mentions(kernel + names.version, {"microsoft"}) ||
          mentions(kernel, {"wsl"}),
      is_present("/.dockerenv") ||
          mentions(groups, {"docker", "containerd", "kubepods"})};
}

std::string own_program() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

char** environment() {
  return environ;
}

void end_with_parent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

std::string file_of(void* handle, const std::string& name) {
  const link_map* map = nullptr;
  return dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0
             ? map->l_name
             : name;
}

bool says_absent(const std::string& error, const std::string& name) {
  return error.starts_with(name + ": cannot open shared object file");
}

}  // namespace uncuda::probe::platform
