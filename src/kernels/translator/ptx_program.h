// Spells the whole text of an `asm` statement in C++.
#pragma once

#include <exception>
#include <map>
#include <span>
#include <utility>

#include "kernels/translator/ptx_text.h"

namespace uncuda::kernels::ptx {

// It names the instruction, register or directive.
struct Unsupported : std::exception {
  explicit Unsupported(std::string name) : name(std::move(name)) {}

  std::string name;
};

// By name, with their types.
using Registers = std::map<std::string, std::string, std::less<>>;

struct Surroundings {
  // Operand N is the variable `uncuda_N`.
  std::size_t operands = 0;
  bool is_volatile = false;
  // Makes labels unique.
  std::size_t serial = 0;
  // Registers that outlast their statements, which each statement adds to.
  Registers& lasting;
};

// Throws Unsupported. `@` stands for our namespace.
std::string spell(
    std::span<const Statement> statements, const Surroundings& surroundings);

}  // namespace uncuda::kernels::ptx
