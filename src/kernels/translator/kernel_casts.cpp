#include "kernels/translator/kernel_casts.h"

#include <set>

namespace uncuda::kernels {
namespace {

// What follows a cast to `void*` that starts here, or else 0.
Index after_cast_to_void(const Tokens& tokens, Index at) {
  const bool is_named = tokens[at] == "reinterpret_cast";
  at += is_named ? 1 : 0;
  if (tokens[at++] != (is_named ? "<" : "(")) {
    return 0;
  }
  at += tokens[at] == "const" ? 1 : 0;
  if (tokens[at++] != "void") {
    return 0;
  }
  at += tokens[at] == "const" ? 1 : 0;
  return tokens[at] == "*" && tokens[at + 1] == (is_named ? ">" : ")") ? at + 2
                                                                       : 0;
}

// The last part of the name that an operand starts with.
std::string_view name_in_operand(const Tokens& tokens, Index at) {
  while (tokens[at].is_any({"(", "&", "::"}) || tokens[at + 1] == "::") {
    ++at;
  }
  return tokens[at].is_name() && !tokens[at + 1].is_any({".", "->", "[", "("})
             ? tokens[at].text
             : "";
}

}  // namespace

void note_cast_kernels(
    Tokens& tokens, const std::vector<Definition>& definitions) {
  std::set<std::string_view> kernels;
  for (const Definition& it : definitions) {
    if (it.is_kernel && tokens[it.parameters.begin - 2].is_name()) {
      kernels.insert(tokens[it.parameters.begin - 2].text);
    }
  }
  for (const Definition& it : definitions) {
    for (Index at = it.whole.begin; at < it.whole.end; ++at) {
      const Index operand = after_cast_to_void(tokens, at);
      const bool is_launched =
          tokens[at - 1] == "(" &&
          tokens[at - 2].is_any(
              {"cudaLaunchKernel", "cudaLaunchCooperativeKernel"});
      if (operand != 0 &&
          (is_launched || kernels.contains(name_in_operand(tokens, operand)))) {
        tokens.replace(
            {at, operand}, "(void*)(::uncuda::kernels::KernelAddress)");
      }
    }
  }
}

}  // namespace uncuda::kernels
