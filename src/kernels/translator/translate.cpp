#include <uncuda/kernels/translate.h>

#include <algorithm>

#include "kernels/translator/children.h"
#include "kernels/translator/launches.h"
#include "kernels/translator/refusals.h"
#include "kernels/translator/torch_names.h"
#include "kernels/translator/wrapping.h"

namespace uncuda::kernels {

Translation translate(
    std::string_view source, const TranslationOptions& options) {
  Tokens tokens(source, options.library_folders);
  Translation result{{}, refuse(tokens).certain};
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
  Refusals found = refuse(tokens);
  std::ranges::move(found.if_used, std::back_inserter(found.certain));
  for (Refusal& refusal : found.certain) {
    refusal.file = file;
  }
  return found.certain;
}

}  // namespace uncuda::kernels
