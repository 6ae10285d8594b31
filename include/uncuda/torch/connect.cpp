// Linked into every extension, to introduce it to the virtual GPU as it loads.
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <dlfcn.h>
#include <uncuda/cuda/parts/errors.h>
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/runtime_state.h>

#include <cstdio>
#include <string>

#include "stable_calls.h"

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

// The virtual GPU's library, which is in uncuda's cache as sim-KEY.so.
void* sim = nullptr;

// False if it gives an error.
template <typename... Arguments>
bool call_sim(const char* name, Arguments... arguments) {
  using Function = const char* (*)(Arguments...);
  return reinterpret_cast<Function>(dlsym(sim, name))(arguments...) == nullptr;
}

// So that cudaMalloc takes from the card that torch does.
constexpr uncuda::kernels::CardHooks kTorchCards{
    [](int device, const void* memory, std::ptrdiff_t change) {
      return call_sim(
          "uncuda_sim_charge_outside", device, memory, std::int64_t{change});
    },
    [](int device) -> std::size_t {
      std::size_t numbers[2] = {};
      call_sim("uncuda_sim_card_use", std::int64_t{device}, +numbers);
      const auto [used, capacity] = numbers;
      return capacity - std::min(capacity, used);
    }};

using uncuda::stable::devices;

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
    sim = uncuda::kernels::loaded_library("sim-", "uncuda_sim_watch_errors");
    if (sim != nullptr) {
      call_sim("uncuda_sim_watch_errors", take_unchecked_error);
      call_sim("uncuda_sim_filter_launches", &uncuda::kernels::launch_filter());
      uncuda::kernels::card_hooks() = kTorchCards;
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
