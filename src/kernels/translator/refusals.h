// Finds what needs an NVIDIA GPU itself. Each file named missing_* has the
// table of one subject.
#pragma once

#include <uncuda/kernels/translate.h>

#include <set>
#include <tuple>

#include "kernels/translator/tokens.h"

namespace uncuda::kernels {

class Refusals {
 public:
  // Keeps the first use of a subject in each file; the feature is the default.
  // System headers have much that a program does not use, and are passed over.
  void add(
      const Token& token, const std::string& feature, std::string advice,
      std::string_view subject = {}, bool only_if_used = false);

  std::vector<Refusal> certain;
  // In inline functions and templates. This code has been replaced, and stops
  // the build only if it is used.
  std::vector<Refusal> if_used;

 private:
  std::set<std::tuple<std::string_view, std::string, bool>> seen_;
};

// Also rewrites inline PTX, whose unknown instructions are refusals too.
Refusals refuse(Tokens& tokens);

// ---- For the tables ----

// Whether the path of an included header has one of these starts.
bool is_among(const Token& include, std::span<const std::string_view> starts);
// A table writes a list as one string, with spaces between.
std::vector<std::string_view> words_in(std::string_view list);

void refuse_libraries(const Tokens& tokens, Refusals& refusals);
void refuse_calls(Tokens& tokens, Refusals& refusals);
void refuse_device_names(const Tokens& tokens, Refusals& refusals);
void refuse_torch_names(const Tokens& tokens, Refusals& refusals);

// For a name that no declaration has. They give no place.
std::optional<Refusal> missing_library(std::string_view name);
std::optional<Refusal> missing_call(std::string_view name);
std::optional<Refusal> missing_device_name(std::string_view name);

}  // namespace uncuda::kernels
