// Reading the fingerprints that cards are made from.
#pragma once

#include <initializer_list>
#include <utility>

#include "probe/json.h"

namespace uncuda::probe::cards {

// An object of the given keys, each with the value at a path.
inline Json pick(
    const Json& source,
    std::initializer_list<std::pair<const char*, const char*>> fields) {
  Json picked = Json::object();
  for (const auto& [key, path] : fields) {
    picked[key] = at(source, path);
  }
  return picked;
}

// The `devices` that one of vramsuite's fingerprints lacks. It lists its GPUs
// under NVML and torch, and has CUDA's attributes of one of them.
Json vramsuite_devices(const Json& fingerprint);

}  // namespace uncuda::probe::cards
