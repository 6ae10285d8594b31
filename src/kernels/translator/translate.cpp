#include <uncuda/kernels/translate.h>

#include "kernels/translator/launches.h"
#include "kernels/translator/refusals.h"
#include "kernels/translator/rewrites.h"

namespace uncuda::kernels {
namespace {

bool may_wait(const Tokens& tokens, const Outline& outline, Range body) {
  for (Index at = body.begin; at < body.end; ++at) {
    if (outline.waiting.contains(tokens[at].text)) {
      return true;
    }
  }
  return false;
}

// The body stays where it is, so that errors in it are reported there. The
// innermost lambda gives each thread its own copy of the parameters.
void wrap_body(Tokens& tokens, Range body, const std::string& loop) {
  tokens.edit(body.begin - 1) =
      "{ ::uncuda::kernels::prepare(__func__, "
      "[=](const ::uncuda::kernels::Block& uncuda_block) { "
      "const ::uint3 blockIdx = uncuda_block.index; "
      "const ::dim3 blockDim = uncuda_block.size, gridDim = uncuda_block.grid; "
      "::uncuda::kernels::" +
      loop + "(uncuda_block, [=](const ::uint3 threadIdx) { [=]() mutable {" +
      tokens.marker(body.begin - 1);
  tokens.edit(body.end) = "}(); }); }); }";
}

void wrap_kernels(Tokens& tokens, Outline& outline) {
  std::set<Index> in_lockstep;
  for (const Definition& definition : outline.definitions) {
    rewrite_shared(tokens, definition);
    rewrite_broadcasts(tokens, definition.body);
    if (outline.has_kernels && rewrite_lockstep(tokens, definition)) {
      in_lockstep.insert(definition.whole.begin);
    }
  }
  rewrite_launches(tokens);
  outline.find_waiting(tokens, in_lockstep);
  for (Index at = 0; at < tokens.size(); ++at) {
    if (tokens[at] == "__global__") {
      tokens.edit(at).clear();
    }
  }
  for (const Definition& kernel : outline.definitions) {
    if (!kernel.is_kernel || !kernel.has_body) {
      continue;
    }
    const char* plain_loop = outline.shares_indices ? "for_each_thread<true>"
                                                    : "for_each_thread<false>";
    const bool waits = in_lockstep.contains(kernel.whole.begin) ||
                       may_wait(tokens, outline, kernel.body);
    wrap_body(tokens, kernel.body, waits ? "for_each_fiber" : plain_loop);
  }
}

}  // namespace

Translation translate(
    std::string_view source, const TranslationOptions& options) {
  Tokens tokens(source, options.library_folders);
  Outline outline(tokens);
  Translation result{{}, find_refusals(tokens, outline)};
  if (!options.device_type.empty()) {
    rewrite_torch_names(tokens, options.device_type);
  }
  if (options.wrap_kernels) {
    wrap_kernels(tokens, outline);
  } else {
    join_launch_brackets(tokens);
  }
  result.text = tokens.edited();
  return result;
}

std::vector<Refusal> scan(std::string_view source, const std::string& file) {
  const Tokens tokens(source, {});
  std::vector<Refusal> refusals = find_refusals(tokens, Outline(tokens));
  for (Refusal& refusal : refusals) {
    refusal.file = file;
  }
  return refusals;
}

}  // namespace uncuda::kernels
