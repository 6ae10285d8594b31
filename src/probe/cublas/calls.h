// Checked calls into NVIDIA's libraries, and ownership of what they create.
#pragma once

#include <memory>
#include <string>

#include "probe/cublas/abi.h"
#include "probe/library.h"

namespace uncuda::probe::cublas {

// Throws std::runtime_error, naming both, unless the status is 0.
void check_status(const char* function, int status);

// These throw std::invalid_argument. `within` also wants the value to fit an
// int.
void require(bool condition, const std::string& message);
int within(const std::string& name, std::int64_t value, int least);

template <typename Signature>
Signature& bind(const Library& library, abi::Function<Signature> function) {
  return library.get<Signature>(function.name);
}

template <typename Signature>
void call(
    const Library& library, abi::Function<Signature> function,
    auto... arguments) {
  check_status(function.name, bind(library, function)(arguments...));
}

// A failure to release is ignored: nothing more can be done about it.
using Owned = std::unique_ptr<void, int (*)(abi::Handle)>;

template <typename Signature>
Owned create(
    const Library& library, abi::Function<Signature> constructor,
    abi::Function<int(abi::Handle)> destructor, auto... arguments) {
  auto& destroy = bind(library, destructor);
  abi::Handle handle = nullptr;
  call(library, constructor, &handle, arguments...);
  return {handle, &destroy};
}

}  // namespace uncuda::probe::cublas
