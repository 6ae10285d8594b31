#include "kernels/lowering/llvm.h"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace uncuda::llvm {
namespace {

void* loaded = nullptr;

}  // namespace

void load(const char* library) {
  loaded = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  if (loaded == nullptr) {
    throw std::runtime_error(dlerror());
  }
}

void* address_of(const char* name) {
  void* address = dlsym(loaded, name);
  if (address == nullptr) {
    throw std::runtime_error(std::string("this release of LLVM lacks ") + name);
  }
  return address;
}

}  // namespace uncuda::llvm
