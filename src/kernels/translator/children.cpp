#include "kernels/translator/children.h"

#include <set>
#include <utility>

#include "kernels/translator/deferred.h"
#include "kernels/translator/launches.h"
#include "kernels/translator/outline.h"

namespace uncuda::kernels {
namespace {

constexpr const char* kCopyPrefix = "__device_stub__";

// The token before this one, or the start of the brackets that end there.
Index before(const Tokens& tokens, Index at) {
  return std::min(at - 1, tokens[at - 1].partner);
}

// Such as `__device__`, or the attribute that it has become.
bool has_qualifier(const Tokens& tokens, Range head, const std::string& name) {
  const std::string word = "__" + name + "__";
  for (Index at = head.begin; at < head.end; at = tokens.after(at)) {
    if (tokens[at] == word ||
        (tokens[at] == "__attribute__" && tokens[at + 3] == name)) {
      return true;
    }
  }
  return false;
}

// The `k` of `a::k<b>`.
Index name_of_callee(const Tokens& tokens, Range callee) {
  Index name = callee.begin + (tokens[callee.begin] == "::" ? 1 : 0);
  while (tokens[name + 1] == "::") {
    name += 2;
  }
  return name;
}

// Returns the kernel's name.
std::string_view rewrite_launch(Tokens& tokens, Index at, Range inside) {
  const Index arguments = inside.end + 3;
  const Index kernel = tokens.start_of_callee(at);
  const Index name = name_of_callee(tokens, {kernel, at});
  tokens.edit(name).insert(0, kCopyPrefix);
  tokens.edit(kernel).insert(
      0, " ::uncuda::kernels::Child(" + tokens.spell(inside) + ").after((" +
             tokens.marker(kernel));
  tokens.replace({at, arguments}, "");
  tokens.edit(tokens[arguments].partner) += ", 0))";
  return tokens[name].text;
}

// The copy comes first, since a kernel may launch itself.
void copy_if_among(
    Tokens& tokens, const Definition& kernel,
    const std::set<std::string_view>& names) {
  const Index qualifier = tokens.find(kernel.whole, {"__global__"});
  Index name = qualifier;
  while (name < kernel.whole.end && !(names.contains(tokens[name].text) &&
                                      tokens[name + 1].is_any({"(", "<"}))) {
    name = tokens.after(name);
  }
  if (name >= kernel.whole.end) {
    return;
  }
  const std::string own_qualifier =
      std::exchange(tokens.edit(qualifier), "__attribute__((device))");
  const std::string own_name = tokens.edit(name);
  tokens.edit(name).insert(0, kCopyPrefix);
  const std::string copy = tokens.spell(kernel.whole);
  tokens.edit(qualifier) = own_qualifier;
  tokens.edit(name) = own_name;
  const Index first = kernel.whole.begin;
  tokens.edit(first).insert(0, copy + tokens.marker(first));
}

// Whether the innermost function around this token, among those that say where
// they run, is for the device alone.
bool is_in_device_code(const Tokens& tokens, Index at) {
  while (at != 0) {
    const bool is_enclosing =
        tokens[at - 1] == "{" && tokens[at - 1].partner >= at;
    at = before(tokens, at);
    if (!is_enclosing) {
      continue;
    }
    Range head{at, at};
    while (head.begin != 0 && !tokens[head.begin - 1].is_any({";", "{", "}"})) {
      head.begin = before(tokens, head.begin);
    }
    if (has_qualifier(tokens, head, "host") ||
        tokens[head.begin] == "namespace") {
      return false;
    }
    if (has_qualifier(tokens, head, "global") ||
        has_qualifier(tokens, head, "device")) {
      return true;
    }
  }
  return false;
}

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

std::vector<Refusal> find_missing_cooperation(const Tokens& tokens) {
  std::vector<Refusal> refusals;
  for (Index at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (token.is_name() && !token.is_in_system_header) {
      if (const char* advice = advice_on(tokens, at)) {
        refusals.push_back(refusal_at(token, std::string(token.text), advice));
      }
    }
  }
  return refusals;
}

void rewrite_child_launches(Tokens& tokens) {
  std::set<std::string_view> names;
  for (Index at = tokens.size(); at-- != 0;) {
    if (const auto inside = launch_at(tokens, at);
        inside && is_in_device_code(tokens, at)) {
      names.insert(rewrite_launch(tokens, at, *inside));
    }
  }
  if (names.empty()) {
    return;
  }
  for (const Definition& definition : outline(tokens)) {
    if (definition.is_kernel) {
      copy_if_among(tokens, definition, names);
    }
  }
}

}  // namespace uncuda::kernels
