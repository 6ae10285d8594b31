#include <algorithm>
#include <cstdlib>

#include "probe/devices/interfaces/amd.h"
#include "probe/devices/interfaces/ascend.h"
#include "probe/devices/interfaces/level_zero.h"
#include "probe/devices/interfaces/nvidia.h"
#include "probe/parts.h"
#include "probe/platform/vendors.h"

namespace uncuda::probe::devices {
namespace {

// Neither these vendors' hardware nor their libraries exist on macOS.
const bool kIsWindows = platform::this_system() == platform::System::kWindows;

const char* advice(const char* on_linux, const char* on_windows) {
  return kIsWindows ? on_windows : on_linux;
}

struct Vendor {
  std::string key;
  std::string name;
  // The job whose library computes on its devices. Empty if there is none.
  std::string job;
  std::string driver_fix;
  std::string library_fix;
  // What torch needs for them, as a path under the context's `packages`.
  std::string torch_support;
  std::string torch_fix;
  // Its GPUs are often there only for the screen, so an idle one is no error.
  bool may_be_display = false;
};

const Vendor kVendors[] = {
    {"nvidia", "NVIDIA", "cuda_driver", "Install NVIDIA's driver and reboot.",
     advice(
         "Install the driver's libcuda.so.1. Start a container with `--gpus "
         "all`.",
         "Reinstall NVIDIA's driver, which brings nvcuda.dll."),
     "torch/cuda",
     "Install a CUDA build of torch, from pytorch.org/get-started."},
    {"amd", "AMD", "hip",
     advice(
         "Install the amdgpu driver, or load it with `modprobe amdgpu`.",
         "Install AMD's graphics driver and reboot."),
     advice(
         "Install ROCm's HIP runtime, or set ROCM_PATH to it. Start a "
         "container "
         "with `--device /dev/kfd --device /dev/dri`.",
         "Install AMD's current driver or its HIP SDK, or set HIP_PATH to "
         "that."),
     "torch/hip",
     advice(
         "Install a ROCm build of torch, from pytorch.org/get-started.",
         "Install AMD's ROCm build of torch, if there is one for this GPU."),
     true},
    {"intel", "Intel", "level_zero",
     advice(
         "Load the i915 or xe driver; a recent GPU may need a newer kernel.",
         "Install Intel's graphics driver and reboot."),
     advice(
         "Install Intel's compute runtime and the Level Zero loader. Start a "
         "container with `--device /dev/dri`.",
         "Install Intel's current graphics driver, which brings "
         "ze_loader.dll."),
     "torch/xpu",
     "Install an XPU build of torch, from pytorch.org/get-started.", true},
    {"apple", "Apple", "metal", "", "", "torch/mps",
     "Install PyPI's torch for arm64, which has mps."},
    {"huawei", "Ascend", "ascendcl",
     "Install the Ascend driver and firmware, then check `npu-smi info`.",
     "Install the CANN toolkit and source its set_env.sh.", "torch_npu",
     "Install the torch_npu release that matches torch and CANN."},
    {"cambricon", "Cambricon", "cndev",
     "Install Cambricon's driver, then check `cnmon`.",
     "Install Neuware, or set NEUWARE_HOME to it.", "torch_mlu",
     "Install the torch_mlu release that matches torch."},
    {"moore_threads", "Moore Threads", "", "Install the MUSA driver.", "",
     "torch_musa", "Install the torch_musa release that matches torch."},
    {"habana", "Habana", "", "Install the habanalabs driver.", "", "", ""},
    {"hygon", "Hygon", "", "Install Hygon's DCU driver.", "", "", ""}};

// One vendor's devices, each as "name at address", by how far they work.
struct Hardware {
  std::string working;
  std::string without_driver;
  std::string passed_through;
  std::string unreached;

  bool is_present() const {
    return !(working + without_driver + passed_through + unreached).empty();
  }
};

Hardware hardware_of(const Vendor& vendor, const Json& devices) {
  Hardware hardware;
  for (const Json& device : devices) {
    if (text_at(device, "vendor") != vendor.key) {
      continue;
    }
    const std::string driver = text_at(device, "kernel_driver");
    const std::string source = text_at(device, "source");
    std::string* group = &hardware.unreached;
    if (at(device, "indices").contains(vendor.job) ||
        (vendor.job.empty() && !driver.empty())) {
      group = &hardware.working;
    } else if (driver == "vfio-pci") {
      group = &hardware.passed_through;
    } else if (
        driver == "nouveau" ||
        (driver.empty() && (source == "sysfs" || source == "setupapi"))) {
      group = &hardware.without_driver;
    }
    const std::string address = text_at(device, "pci_address");
    *group += (group->empty() ? "" : ", ") + text_at(device, "name") +
              (address.empty() ? "" : " at " + address) +
              (driver == "nouveau" ? " (held by nouveau)" : "");
  }
  return hardware;
}

bool failed_with(const Json& probes, const char* job, int status) {
  return integer_at(at(probes, job), "status") == status;
}

// Returns whether it found why CUDA cannot start.
bool diagnose_nvidia_libraries(
    const Json& probes, bool has_hardware, Findings& findings) {
  const std::string path = text_at(probes, "cuda_driver/library_path");
  if (failed_with(probes, "cuda_driver", cuda::kStubLibrary)) {
    findings.push_back(
        {has_hardware ? Level::kError : Level::kNote, "stub-library",
         path + " is the toolkit's stub, which serves only for linking.",
         "Take its folder off " + platform::library_path_variable() +
             ", so that the driver's own library loads."});
    return true;
  }
  const bool cuda_differs =
      failed_with(probes, "cuda_driver", cuda::kDriverMismatch) ||
      failed_with(probes, "cuda_driver", cuda::kCompatibilityUnsupported);
  const bool nvml_differs = failed_with(probes, "nvml", nvml::kVersionMismatch);
  if (cuda_differs || nvml_differs) {
    const Json& result = at(probes, cuda_differs ? "cuda_driver" : "nvml");
    findings.push_back(
        {Level::kError, "driver-mismatch",
         text_at(result, "library_path") +
             " and the loaded NVIDIA driver are of different versions (" +
             text_at(result, "error") + ").",
         "Reboot if the driver was just upgraded. Otherwise remove that copy "
         "of the library, or take its folder off " +
             platform::library_path_variable() + "."});
  }
  return cuda_differs;
}

// A runtime works on any driver of its own major version or a later one.
void diagnose_cuda_versions(
    const Context& context, const Json& probes, Findings& findings) {
  const std::string driver = text_at(probes, "cuda_driver/driver_version_text");
  if (driver.empty() || !is_true(probes, "cuda_driver/usable")) {
    return;
  }
  const auto is_too_new = [&](const std::string& version) {
    return std::strtol(version.c_str(), nullptr, 10) >
           std::strtol(driver.c_str(), nullptr, 10);
  };
  const std::string limit =
      ", but the driver supports only CUDA " + driver + ".";
  const std::string torch = text_at(context, "packages/torch/cuda");
  if (is_too_new(torch)) {
    findings.push_back(
        {Level::kError, "torch-newer-than-driver",
         "torch is built for CUDA " + torch + limit,
         "Upgrade the NVIDIA driver, or install a torch built for CUDA " +
             driver + " or earlier."});
  }
  if (const std::string runtime =
          text_at(probes, "cuda_runtime/runtime_version_text");
      is_too_new(runtime)) {
    // A CUDA build of torch brings its own runtime.
    findings.push_back(
        {torch.empty() ? Level::kError : Level::kWarning,
         "runtime-newer-than-driver",
         text_at(probes, "cuda_runtime/library_path") + " is CUDA " + runtime +
             limit,
         "Upgrade the NVIDIA driver, or use a toolkit for CUDA " + driver +
             " or earlier."});
  }
}

// What refused access to the vendor's devices. Empty if nothing did.
std::string denial_of(const Vendor& vendor, const Json& probes) {
  if (const std::string node = text_at(probes, "sysfs/denied/" + vendor.key);
      !node.empty()) {
    return node + " cannot be opened";
  }
  const struct {
    const char* vendor;
    const char* job;
    int status;
  } refusals[] = {
      {"nvidia", "nvml", nvml::kNoPermission},
      {"amd", "rocm_smi", rsmi::kNoPermission},
      {"intel", "level_zero", ze::kNoPermission},
      {"huawei", "ascendcl", acl::kNoPermission}};
  for (const auto& refusal : refusals) {
    if (vendor.key == refusal.vendor &&
        failed_with(probes, refusal.job, refusal.status)) {
      return text_at(at(probes, refusal.job), "error");
    }
  }
  return "";
}

// Why devices that have a driver are not listed by the vendor's library.
Finding explain_unreached(
    const Vendor& vendor, const Hardware& hardware, const Json& probes,
    Level level) {
  const Json& result = at(probes, vendor.job);
  const std::string subject =
      vendor.name + " hardware is present (" + hardware.unreached + "), but ";
  if (const std::string denial = denial_of(vendor, probes);
      !denial.empty() && hardware.working.empty()) {
    return {
        std::max(level, Level::kWarning), "permission-denied",
        subject + "this user may not use it: " + denial + ".",
        advice(
            "Join the group that owns its files in /dev (`ls -l` shows it), "
            "and "
            "log in again.",
            "Ask an administrator for access to it.")};
  }
  if (const std::string setting = text_at(result, "hidden_by");
      !setting.empty()) {
    return {
        Level::kNote, "device-hidden",
        subject + "is not visible with " + setting + ".",
        "Unset that variable to use every device."};
  }
  if (!hardware.working.empty()) {
    return {
        Level::kNote, "device-hidden",
        subject + "its library lists only the others.",
        "To use it, give this container or job access to it."};
  }
  if (!is_true(result, "found")) {
    // A container sees all the host's hardware, even what it was not given.
    return {
        vendor.may_be_display ? Level::kNote : Level::kWarning,
        "library-missing",
        subject + "the library that computes on it does not load.",
        vendor.library_fix};
  }
  const std::string error = text_at(result, "error");
  return {
      level, "device-unusable",
      subject + text_at(result, "library_path") + " does not list it" +
          (error.empty() ? "" : ": " + error) + ".",
      "Look for the driver's errors in " + platform::driver_log() +
          ", and check that this release of the library supports the device."};
}

void diagnose_hardware(
    const Vendor& vendor, const Hardware& hardware, const Json& probes,
    Findings& findings) {
  const Level level = vendor.may_be_display || !hardware.working.empty()
                          ? Level::kWarning
                          : Level::kError;
  if (!hardware.without_driver.empty()) {
    findings.push_back(
        {level, "driver-missing",
         vendor.name + " hardware is present without its driver: " +
             hardware.without_driver + ".",
         vendor.driver_fix});
  }
  if (!hardware.passed_through.empty()) {
    findings.push_back(
        {Level::kNote, "device-passed-through",
         vendor.name +
             " hardware is reserved for virtual machines by vfio-pci: " +
             hardware.passed_through + "."});
  }
  const bool is_explained =
      vendor.key == "nvidia" &&
      diagnose_nvidia_libraries(probes, hardware.is_present(), findings);
  if (!hardware.unreached.empty() && !is_explained) {
    findings.push_back(explain_unreached(vendor, hardware, probes, level));
  }
}

std::string build_of(const Json& torch) {
  for (const auto& [key, name] :
       {std::pair{"cuda", "CUDA "}, {"hip", "ROCm "}, {"xpu", "XPU "}}) {
    if (const std::string version = text_at(torch, key); !version.empty()) {
      return name + version;
    }
  }
  return "the CPU";
}

void diagnose_torch(
    const Json& packages, const std::vector<const Vendor*>& working,
    Findings& findings) {
  const Json& torch = at(packages, "torch");
  if (torch.is_null()) {
    return;
  }
  const std::string built =
      "torch " + text_at(torch, "version") + " is built for " + build_of(torch);
  if (working.empty() && !text_at(torch, "cuda").empty()) {
    findings.push_back(
        {Level::kNote, "torch-without-gpu",
         built + ", and no NVIDIA GPU is usable.",
         "`uncuda run` runs CUDA programs here all the same."});
  }
  const auto is_served = [&](const Vendor* vendor) {
    return !at(packages, vendor->torch_support).is_null();
  };
  const bool serves_any = std::ranges::any_of(working, is_served);
  for (const Vendor* vendor : working) {
    if (is_served(vendor)) {
      if (vendor->key == "apple") {
        findings.push_back(
            {Level::kNote, "mps-usable",
             "torch " + text_at(torch, "version") +
                 " has mps, so `uncuda run` can run CUDA programs on Apple's "
                 "GPU."});
      }
      continue;
    }
    // Most Intel GPUs are integrated, and not why torch was installed. On
    // Windows the same goes for AMD's, whose every driver brings HIP.
    const bool is_incidental =
        kIsWindows ? vendor->may_be_display : vendor->key == "intel";
    const Level level = serves_any      ? Level::kNote
                        : is_incidental ? Level::kWarning
                                        : Level::kError;
    const std::string unused =
        ", so torch cannot use the " + vendor->name + " hardware.";
    if (vendor->torch_support.starts_with("torch/")) {
      findings.push_back(
          {level, "torch-wrong-build", built + unused, vendor->torch_fix});
    } else {
      findings.push_back(
          {level, "adapter-missing",
           vendor->torch_support + " is not installed" + unused,
           vendor->torch_fix});
    }
  }
}

}  // namespace

void diagnose(
    const Context& context, const Json& probes, const Json& devices,
    Findings& findings) {
  std::vector<const Vendor*> working;
  for (const Vendor& vendor : kVendors) {
    const Hardware hardware = hardware_of(vendor, devices);
    if (kIsWindows && !platform::has_probe(vendor.job)) {
      if (hardware.is_present()) {
        findings.push_back(
            {Level::kNote, "needs-linux",
             vendor.name +
                 " hardware is present, but torch can use it only on Linux."});
      }
      continue;
    }
    diagnose_hardware(vendor, hardware, probes, findings);
    if (!hardware.working.empty() && !vendor.torch_support.empty()) {
      working.push_back(&vendor);
    }
  }
  if (text_at(probes, "metal/process/outcome") == "finished" &&
      !is_true(probes, "metal/usable")) {
    findings.push_back(
        {Level::kWarning, "metal-without-gpu",
         "Metal lists no GPU, so torch's mps cannot be used.",
         "In a virtual machine or a sandbox, give it access to the GPU."});
  }
  diagnose_cuda_versions(context, probes, findings);
  diagnose_torch(at(context, "packages"), working, findings);
}

}  // namespace uncuda::probe::devices
