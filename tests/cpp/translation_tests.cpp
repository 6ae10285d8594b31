#include <doctest/doctest.h>

#include <stdexcept>
#include <thread>
#include <vector>

#include "redirect/counters.h"
#include "redirect/hooks.h"
#include "redirect/translation.h"

namespace {

using namespace uncuda::redirect;

constexpr DeviceType kPrivateUse{20};

Device translated(DeviceType target_type, Device device) {
  set_target(target_type);
  translate(device);
  set_target(DeviceType::kCuda);
  return device;
}

}  // namespace

TEST_CASE("CUDA becomes the target, with its index except on the CPU") {
  const Device second{DeviceType::kCuda, 1};
  CHECK(translated(kPrivateUse, second) == Device{kPrivateUse, 1});
  CHECK(
      translated(DeviceType::kCpu, second) ==
      Device{DeviceType::kCpu, kNoIndex});
  CHECK(translated(DeviceType::kCuda, second) == second);
}

TEST_CASE("other devices are neither changed nor counted") {
  reset_counters();
  const Device host{DeviceType::kCpu, 0};
  CHECK(translated(kPrivateUse, host) == host);
  CHECK(read_counters().at("torch.device") == 0);
}

TEST_CASE("translations from many threads are all counted") {
  reset_counters();
  set_target(kPrivateUse);
  {
    std::vector<std::jthread> threads(8);
    for (auto& thread : threads) {
      thread = std::jthread([] {
        for (int call = 0; call < 1000; ++call) {
          Device device{DeviceType::kCuda, 0};
          translate(device);
          ++counter("shared");
        }
      });
    }
  }
  set_target(DeviceType::kCuda);
  CHECK(read_counters().at("torch.device") == 8000);
  CHECK(read_counters().at("shared") == 8000);
}

TEST_CASE("hooks are refused when torch is not loaded") {
  CHECK_FALSE(can_attach_hooks());
  CHECK_THROWS_AS(attach_hooks(), std::runtime_error);
}
