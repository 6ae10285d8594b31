// Prepares CUDA C++ for clang, or turns it into C++ that runs on grid.h.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace uncuda::kernels {

// A feature that cannot run on a CPU, where it is first used in a file.
struct Refusal {
  std::string file;
  int line = 0;
  std::string feature;
  std::string advice;
};

struct TranslationOptions {
  // Headers below these are left alone, except for `.cuh`. So are the system's,
  // unless they are written in CUDA.
  std::vector<std::string> library_folders = {};
  // What torch calls the device. If empty, torch's names are left alone.
  std::string device_type = {};
  // For a compiler that knows no CUDA: kernels and launches become plain C++.
  // Otherwise launches are only spelled as clang needs, and lines stay put.
  bool wrap_kernels = true;
  // nvcc's -rdc: wrapped device code may use that of other files.
  bool is_relocatable = false;
};

struct Translation {
  std::string text;
  std::vector<Refusal> refusals;
};

// Takes the output of `c++ -E -dI`, whose line markers it keeps. Any bytes are
// accepted: what is not valid is left for the compiler to report.
Translation translate(
    std::string_view source, const TranslationOptions& options);

// The refusals of a file as it was written, without its headers. Conditional
// code counts whether or not it is compiled.
std::vector<Refusal> scan(std::string_view source, const std::string& file);

// The feature that a name belongs to, if a compiler found no declaration of it.
// Only a compiler can tell such types and constants from a program's own.
std::optional<Refusal> explain_undeclared(std::string_view name);

}  // namespace uncuda::kernels
