#include <uncuda/kernels/translate.h>

#include "kernels/translator/refusals.h"
#include "kernels/translator/rewrites.h"
#include "kernels/translator/splitter.h"

namespace uncuda::kernels {
namespace {

// Gives each block, or each thread, its own copy of the parameters.
constexpr const char* kOwnCopies = "[=]() mutable {";

std::string block_start(bool merges) {
  return std::string("{ ::uncuda::kernels::prepare<") +
         (merges ? "true" : "false") +
         ">(__func__, [=](const ::uncuda::kernels::Block& uncuda_block) { "
         "const uint3 blockIdx = uncuda_block.index; "
         "const dim3 blockDim = uncuda_block.size, gridDim = "
         "uncuda_block.grid; ";
}

// Whether `blockIdx.x * blockDim.x + threadIdx.x` starts here, in any order,
// as a whole term.
bool is_index_in_grid(const Tokens& tokens, Index at) {
  std::string text;
  for (Index word = at; word < at + 11; ++word) {
    text += tokens[word].text;
  }
  const Token& before = tokens[at - 1];
  return Token{Token::kName, text, {}}.is_any(
             {"blockIdx.x*blockDim.x+threadIdx.x",
              "blockDim.x*blockIdx.x+threadIdx.x",
              "threadIdx.x+blockIdx.x*blockDim.x",
              "threadIdx.x+blockDim.x*blockIdx.x"}) &&
         before.is_any({"=", "(", "["}) &&
         tokens[at + 11].is_any({";", ",", ")", "]"});
}

bool sees_only_index_in_grid(const Tokens& tokens, Range body) {
  for (Index at = body.begin; at < body.end; ++at) {
    if (is_index_in_grid(tokens, at)) {
      at += 10;
    } else if (
        tokens[at] == "__shared__" ||
        (tokens[at].is_any({"threadIdx", "blockIdx"}) &&
         !tokens[at + 2].is_any({"y", "z"}))) {
      return false;
    }
  }
  return true;
}

struct Waits {
  bool at_own_barriers = false;
  bool otherwise = false;
};

Waits waits_of(
    const Tokens& tokens, const Outline& outline, const Definition& kernel) {
  Waits waits;
  for (Index at = kernel.body.begin; at < kernel.body.end; ++at) {
    if (outline.waiting.contains(tokens[at].text)) {
      (tokens[at] == "__syncthreads" ? waits.at_own_barriers
                                     : waits.otherwise) = true;
    }
  }
  return waits;
}

void replace_body(
    Tokens& tokens, Range body, const std::string& code, bool merges) {
  for (Index at = body.begin; at < body.end; ++at) {
    tokens.edit(at).clear();
  }
  tokens.edit(body.begin - 1) = block_start(merges) + kOwnCopies + code +
                                "}(); });" + tokens.marker(body.begin - 1);
}

// The body stays where it is, so that errors in it are reported there.
// GCC would make the copies const if a lambda around them took references.
void wrap_body(Tokens& tokens, Range body, const char* loop) {
  tokens.edit(body.begin - 1) =
      block_start(false) + "::uncuda::kernels::" + loop +
      "(uncuda_block, [=](const uint3 threadIdx, std::size_t) { " + kOwnCopies +
      tokens.marker(body.begin - 1);
  tokens.edit(body.end) = "}(); }); }); }";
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
  std::set<Index> in_lockstep;
  for (const Definition& definition : outline.definitions) {
    rewrite_shared(tokens, definition);
    if (!definition.is_kernel) {
      rewrite_broadcasts(tokens, definition.body);
    }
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
    rewrite_signed_indices(tokens, kernel.body);
    Waits waits = waits_of(tokens, outline, kernel);
    waits.otherwise =
        waits.otherwise || in_lockstep.contains(kernel.whole.begin);
    const auto split = options.split && !waits.otherwise
                           ? split_kernel(tokens, outline, kernel)
                           : std::nullopt;
    if (split) {
      const bool merges = !waits.at_own_barriers && !split->has_thread_state &&
                          !outline.shares_indices &&
                          sees_only_index_in_grid(tokens, kernel.body);
      replace_body(tokens, kernel.body, split->code, merges);
      ++result.split_kernels;
    } else if (waits.at_own_barriers || waits.otherwise) {
      rewrite_broadcasts(tokens, kernel.body);
      wrap_body(tokens, kernel.body, "for_each_fiber");
    } else {
      wrap_body(
          tokens, kernel.body,
          outline.shares_indices ? "for_each_thread<true>"
                                 : "for_each_thread<false>");
    }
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
