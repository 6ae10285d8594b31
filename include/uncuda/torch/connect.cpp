// Linked into every extension, to introduce it to the virtual GPU as it loads.
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <dlfcn.h>
#include <link.h>
#include <uncuda/cuda/parts/errors.h>
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/runtime_state.h>

#include <cstdio>
#include <cstring>
#include <string>

namespace {

// Takes the error that nobody has checked for. Null if there is none.
const char* take_unchecked_error() {
  if (cudaPeekAtLastError() == cudaSuccess) {
    return nullptr;
  }
  const cudaError_t error = cudaGetLastError();
  thread_local std::string text;
  text = std::string(cudaGetErrorString(error)) +
         uncuda::kernels::error_details(error);
  return text.c_str();
}

// The virtual GPU's library is in uncuda's cache, as sim-KEY.so.
int connect_if_sim(dl_phdr_info* loaded, std::size_t /*size*/, void* /*data*/) {
  void* library = std::strstr(loaded->dlpi_name, "/sim-") != nullptr
                      ? dlopen(loaded->dlpi_name, RTLD_LAZY | RTLD_NOLOAD)
                      : nullptr;
  void* watch =
      library != nullptr ? dlsym(library, "uncuda_sim_watch_errors") : nullptr;
  if (watch != nullptr) {
    reinterpret_cast<const char* (*)(const char* (*)())>(watch)(
        take_unchecked_error);
    reinterpret_cast<const char* (*)(uncuda::kernels::LaunchFilter*)>(
        dlsym(library, "uncuda_sim_filter_launches"))(
        &uncuda::kernels::launch_filter());
  }
  return watch != nullptr ? 1 : 0;
}

const c10::impl::DeviceGuardImplInterface& devices() {
  return *c10::impl::getDeviceGuardImpl(c10::kPrivateUse1);
}

// So that cudaGetDevice and cudaSetDevice agree with torch.
constexpr uncuda::kernels::DeviceHooks kTorchDevices{
    []() -> int { return devices().deviceCount(); },
    []() -> int { return devices().getDevice().index(); },
    [](int device) {
      devices().setDevice(
          {c10::kPrivateUse1, static_cast<c10::DeviceIndex>(device)});
    }};

struct Connection {
  Connection() {
    if (dl_iterate_phdr(connect_if_sim, nullptr) != 0) {
      uncuda::kernels::device_hooks() = kTorchDevices;
    } else {
      Dl_info self{};
      dladdr(this, &self);
      std::fprintf(
          stderr,
          "uncuda: %s was built for the virtual GPU, which is not active; its "
          "kernels cannot use a real GPU's memory. Start the program with "
          "`uncuda run --backend sim`, or build it again without uncuda\n",
          self.dli_fname);
    }
  }

  // The program may end before torch is next called.
  ~Connection() {
    if (const int error = cudaGetLastError(); error != 0) {
      std::fprintf(
          stderr,
          "uncuda: a kernel launch or CUDA call failed with error %d, which "
          "the program never checked\n",
          error);
    }
  }
};

const Connection kConnection;

}  // namespace
