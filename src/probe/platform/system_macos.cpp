#include <crt_externs.h>
#include <mach-o/dyld.h>
#include <sys/sysctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

#include "platform/macos.h"
#include "probe/platform/posix.h"
#include "probe/platform/system.h"

namespace uncuda::probe::platform {
namespace {

// Zero if the system does not know the name.
template <typename Value>
Value sysctl_value(const char* name) {
  Value value{};
  std::size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : Value{};
}

std::string sysctl_text(const char* name) {
  return sysctl_value<std::array<char, 256>>(name).data();
}

}  // namespace

System this_system() {
  return System::kMacos;
}

std::string library_path_variable() {
  return "DYLD_LIBRARY_PATH";
}

std::string driver_log() {
  return "the Console application";
}

Release release() {
  utsname names{};
  uname(&names);
  return {
      names.sysname, names.version, names.machine,
      "macOS-" + sysctl_text("kern.osproductversion") + "-" + names.machine};
}

Processor processor() {
  Processor found{
      sysctl_text("machdep.cpu.brand_string"),
      sysctl_value<std::int32_t>("hw.logicalcpu"),
      sysctl_value<std::uint64_t>("hw.memsize"),
      uncuda::platform::available_memory(),
      {}};
  for (const auto& [feature, name] :
       {std::pair{"hw.optional.f16c", "f16c"},
        {"hw.optional.arm.FEAT_FP16", "fphp"},
        {"hw.optional.arm.FEAT_FP16", "asimdhp"},
        {"hw.optional.arm.FEAT_FHM", "asimdfhm"},
        {"hw.optional.arm.FEAT_BF16", "bf16"}}) {
    if (sysctl_value<std::int32_t>(feature) != 0) {
      found.half_instructions.emplace_back(name);
    }
  }
  return found;
}

std::vector<PciDevice> pci_devices() {
  throw std::runtime_error("on macOS, Metal lists the GPUs");
}

// Metal has none.
std::map<std::string, std::string> denied_device_files() {
  return {};
}

std::string own_program() {
  std::uint32_t size = 0;
  _NSGetExecutablePath(nullptr, &size);
  std::vector<char> path(size + 1);
  _NSGetExecutablePath(path.data(), &size);
  return path.data();
}

// A shared library cannot link to `environ` itself.
char** environment() {
  return *_NSGetEnviron();
}

void end_with_parent() {
  uncuda::platform::when_orphaned(getppid(), [] { end_at_once(1); });
}

std::string file_of(void*, const std::string& name) {
  return name;
}

// The loader's message has no fixed form.
bool says_absent(const std::string&, const std::string& name) {
  return !is_present(name);
}

}  // namespace uncuda::probe::platform
