// What device code cannot use.
#include <algorithm>

#include "kernels/translator/outline.h"
#include "kernels/translator/refusals.h"

namespace uncuda::kernels {
namespace {

// Null if the name can be used here.
const char* advice_on(const Tokens& tokens, Index at) {
  const Token& name = tokens[at];
  if (name.text.starts_with("__cluster")
          ? name != "__cluster_dims__" && tokens[at + 1] == "("
          : name == "this_cluster" && tokens[at + 1] == "(" &&
                tokens[at + 2] == ")") {
    return "there are no clusters, so share through global memory, or use the "
           "path for cards before capability 9.0";
  }
  if (name.is_any(
          {"cudaGetParameterBuffer", "cudaGetParameterBufferV2",
           "cudaLaunchDevice", "cudaLaunchDeviceV2"})) {
    return "launch with <<<...>>>";
  }
  if (name.is_any({"cudaDeviceSynchronize", "cudaThreadSynchronize"}) &&
      is_in_device_code(tokens, at)) {
    return "CUDA 12 has removed it from device code, so launch what follows "
           "it in cudaStreamTailLaunch";
  }
  return nullptr;
}

}  // namespace

void refuse_device_names(const Tokens& tokens, Refusals& refusals) {
  for (Index at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (const char* advice =
            token.is_name() ? advice_on(tokens, at) : nullptr) {
      refusals.add(token, std::string(token.text), advice);
    }
  }
}

// Programs mention these in branches for other compilers, or define them.
std::optional<Refusal> missing_device_name(std::string_view name) {
  const std::string text(name);
  if (std::ranges::count(
          words_in(
              "__shfl __shfl_up __shfl_down __shfl_xor __ballot __any __all"),
          name) != 0) {
    return Refusal{
        {},
        0,
        text,
        "cards lack it since capability 7.0; use " + text + "_sync"};
  }
  const auto has = [&](const char* it) { return text.find(it) < text.size(); };
  if (name.starts_with("__nv_") && (has("e8m0") || has("ue5m3"))) {
    return Refusal{{}, 0, text, "keep the scale as a float"};
  }
  return std::nullopt;
}

}  // namespace uncuda::kernels
