#include "kernels/lowering/symbols.h"

#include <cxxabi.h>
#include <dlfcn.h>

#include <charconv>
#include <cstdlib>
#include <memory>
#include <stdexcept>

#include "kernels/lowering/retarget.h"

namespace uncuda::lowering {
namespace {

void set_visibility_of(Value global, bool is_relocatable) {
  const Linkage linkage = GetLinkage(global);
  if (linkage == kInternal || linkage == kPrivate || is_shared(global)) {
    return;
  }
  // Each file has its own copy of an inline function.
  const bool is_exported =
      linkage == kExternal || IsAGlobalVariable(global) != nullptr;
  if (is_relocatable && is_exported) {
    SetLinkage(global, linkage == kExternal ? kExternal : kWeakOdr);
    SetVisibility(global, kHidden);
  } else {
    SetLinkage(global, kInternal);
  }
}

}  // namespace

std::string readable(std::string_view symbol) {
  std::string name(symbol.substr(0, symbol.find('.')));
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      name.starts_with("_Z")
          ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
          : nullptr,
      std::free);
  if (!demangled) {
    return name;
  }
  name = demangled.get();
  std::size_t open = name.rfind(')');
  for (int depth = 1; open != std::string::npos && open > 0 && depth > 0;) {
    --open;
    depth += name[open] == ')' ? 1 : name[open] == '(' ? -1 : 0;
  }
  name = name.substr(0, open);
  for (const std::string_view noise : {"void ", "(anonymous namespace)::"}) {
    name.erase(0, name.starts_with(noise) ? noise.size() : 0);
  }
  return name;
}

std::string without_stub_prefix(std::string_view symbol) {
  constexpr std::string_view kPrefix = "__device_stub__";
  const std::size_t at = symbol.find(kPrefix);
  if (at == std::string::npos || at == 0) {
    return std::string(symbol.substr(at == 0 ? kPrefix.size() : 0));
  }
  std::string expected = readable(symbol);
  expected.erase(
      std::min(expected.find(kPrefix), expected.size()), kPrefix.size());
  // The identifier's length comes before it, after a name that may end in
  // digits.
  for (const std::size_t digits : {2, 3}) {
    std::string plain(symbol.substr(0, at - std::min(digits, at)));
    std::size_t length = 0;
    std::from_chars(&symbol[plain.size()], &symbol[at], length);
    plain += std::to_string(length - kPrefix.size());
    plain += symbol.substr(at + kPrefix.size());
    if (readable(plain) == expected) {
      return plain;
    }
  }
  return std::string(symbol);
}

bool is_in_host_library(std::string_view symbol) {
  // This program has loaded the libraries of C++, of maths and of C.
  return symbol.starts_with("uncuda_") || symbol.starts_with("_ZN6uncuda") ||
         symbol.starts_with("_ZNK6uncuda") ||
         dlsym(RTLD_DEFAULT, std::string(symbol).c_str()) != nullptr;
}

bool is_in_another_file(Value function) {
  return IsDeclaration(function) != 0 && GetIntrinsicID(function) == 0 &&
         !is_in_host_library(name_of(function));
}

Value find_kernel(Module device, const std::string& symbol) {
  for (const std::string& name : {symbol, symbol + ".device"}) {
    Value kernel = GetNamedFunction(device, name.c_str());
    if (kernel != nullptr && IsDeclaration(kernel) == 0) {
      return kernel;
    }
  }
  return nullptr;
}

void refuse_calls_elsewhere(Module device) {
  for (Value function : functions(device)) {
    if (is_in_another_file(function) && !users(function).empty()) {
      throw std::runtime_error(
          "device code calls " + readable(name_of(function)) +
          ", which this file does not define; give nvcc -rdc=true");
    }
  }
}

void set_visibility(Module device, bool is_relocatable) {
  for (Value global : globals(device)) {
    if (IsDeclaration(global) == 0) {
      set_visibility_of(global, is_relocatable);
    }
  }
  for (Value function : functions(device)) {
    if (IsDeclaration(function) == 0) {
      set_visibility_of(function, is_relocatable);
    } else if (!is_in_another_file(function)) {
      continue;
    }
    if (GetLinkage(function) == kExternal) {
      rename(function, std::string(name_of(function)) + ".device");
    }
  }
}

}  // namespace uncuda::lowering
