#include <uncuda/kernels/translate.h>

#include <algorithm>

#include "kernels/translator/children.h"
#include "kernels/translator/inline_ptx.h"
#include "kernels/translator/launches.h"
#include "kernels/translator/missing_calls.h"
#include "kernels/translator/refusals.h"
#include "kernels/translator/torch_names.h"
#include "kernels/translator/torch_refusals.h"
#include "kernels/translator/wrapping.h"

namespace uncuda::kernels {

Translation translate(
    std::string_view source, const TranslationOptions& options) {
  Tokens tokens(source, options.library_folders);
  Translation result{{}, find_refusals(tokens)};
  std::ranges::move(
      replace_missing_calls(tokens).certain,
      std::back_inserter(result.refusals));
  std::ranges::move(
      find_torch_refusals(tokens), std::back_inserter(result.refusals));
  rewrite_ptx(tokens);
  if (!options.device_type.empty()) {
    rewrite_torch_names(tokens, options.device_type);
  }
  if (options.wrap_kernels) {
    wrap_kernels(tokens, outline(tokens), options.is_relocatable);
  } else {
    join_launch_brackets(tokens);
    rewrite_child_launches(tokens);
  }
  result.text = tokens.edited();
  return result;
}

std::vector<Refusal> scan(std::string_view source, const std::string& file) {
  Tokens tokens(source, {});
  std::vector<Refusal> refusals = find_refusals(tokens);
  MissingCalls calls = replace_missing_calls(tokens);
  std::ranges::move(calls.certain, std::back_inserter(refusals));
  std::ranges::move(calls.if_used, std::back_inserter(refusals));
  std::ranges::move(find_torch_refusals(tokens), std::back_inserter(refusals));
  std::ranges::move(rewrite_ptx(tokens), std::back_inserter(refusals));
  for (Refusal& refusal : refusals) {
    refusal.file = file;
  }
  return refusals;
}

}  // namespace uncuda::kernels
