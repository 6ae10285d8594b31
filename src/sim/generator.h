// Random generators with CUDA's state: a seed and an offset.
#pragma once

#include <ATen/core/Generator.h>

#include <cstdint>
#include <optional>

namespace uncuda::sim {

const at::Generator& default_generator(c10::DeviceIndex device);
at::Generator new_generator(c10::DeviceIndex device);

// Names the random numbers of one operator.
struct RandomKey {
  std::uint64_t seed;
  std::uint64_t offset;
};

// Advances the given generator, or else the device's default one.
RandomKey next_key(
    const std::optional<at::Generator>& generator, c10::DeviceIndex device);

// A CPU generator that yields the key's numbers. They are unrelated to those of
// a host generator with the same seed, as on a real GPU.
at::Generator host_generator(RandomKey key);

// Draws everything from the host's default generator instead, so that random
// operators can be compared with the CPU's.
void borrow_host_randomness(bool on);

}  // namespace uncuda::sim
