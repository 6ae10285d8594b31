// Without types there is no telling what a kernel calls. So a kernel becomes a
// plain loop only if no code that it could possibly call cares which thread
// runs it. Any other finds out as it runs whether its threads wait.
#include "kernels/translator/wrapping.h"

#include <algorithm>
#include <set>

#include "kernels/translator/kernel_casts.h"
#include "kernels/translator/launches.h"
#include "kernels/translator/rewrites.h"

namespace uncuda::kernels {
namespace {

// No declaration's head has more tokens than this.
constexpr Index kLongestHead = 1000;

bool is_waiting_intrinsic(const Token& token) {
  const auto starts = [&](std::string_view start) {
    return token.text.starts_with(start);
  };
  return (starts("__") &&
          (token.text.ends_with("_sync") ||
           std::ranges::any_of(
               Words{
                   "__sync", "__shfl", "__mbarrier", "__barrier",
                   "__activemask"},
               starts) ||
           token.is_any({"__ballot", "__all", "__any"})) &&
          !starts("__sync_")) ||
         token.is_any(
             {"this_thread_block", "this_grid", "this_thread",
              "coalesced_threads", "thread_block", "grid_group", "wmma",
              "mma_sync"});
}

bool may_wait(const Tokens& tokens, Range range) {
  for (Index at = range.begin; at < range.end; ++at) {
    // Any PTX may ask which thread runs it.
    const bool has_ptx = tokens[at].is_any({"asm", "__asm", "__asm__"}) &&
                         tokens[at + (tokens[at + 1] == "(" ? 2 : 3)] != "\"\"";
    if ((has_ptx || is_waiting_intrinsic(tokens[at])) &&
        tokens[at - 2] != "std") {
      return true;
    }
  }
  return false;
}

// The `(` of the parameters, if the head declares a function; or else its end.
Index parameters_in(const Tokens& tokens, Range head) {
  Index at = tokens.find(head, {"("});
  while (at < head.end &&
         (tokens[at - 1].is_any({"__attribute__", "alignas", "decltype"}) ||
          (tokens[at + 1] == "*" && tokens[tokens.after(at)] == "("))) {
    const Index next = tokens.after(at);
    at = tokens.find(
        {tokens[at + 1] == "*" ? tokens.after(next) : next, head.end}, {"("});
  }
  return at;
}

// A device function whose body is elsewhere may be another file's.
bool has_device_prototype(const Tokens& tokens, Range range) {
  for (Index at = range.begin; at < range.end; ++at) {
    if (tokens[at] == "__device__") {
      const Index end = tokens.find({at, at + kLongestHead}, {";", "{", "="});
      if (tokens[end] == ";" && parameters_in(tokens, {at, end}) < end) {
        return true;
      }
    }
  }
  return false;
}

bool needs_own_thread(const Tokens& tokens, Range range) {
  return may_wait(tokens, range) || tokens.contains(range, {"threadIdx"}) ||
         has_device_prototype(tokens, range);
}

// Local copies of the indices would hide parameters of those names, and be out
// of reach for local classes and for lambdas that do not capture everything.
bool can_have_local_indices(const Tokens& tokens, const Definition& kernel) {
  const Words indices{"threadIdx", "blockIdx", "blockDim", "gridDim"};
  for (Index at = kernel.body.begin; at < kernel.body.end; ++at) {
    const Token& before = tokens[at - 1];
    const bool opens_lambda =
        tokens[at] == "[" && !before.is_any({"]", ")"}) &&
        (!before.is_name() || before == "return") && tokens[at + 1] != "=" &&
        (tokens[at + 1] != "&" || tokens[at + 2].is_name());
    if (opens_lambda || tokens[at].is_any({"struct", "class", "union"})) {
      const Index brace = tokens.find({at, at + kLongestHead}, {"{", ";"});
      if (tokens.contains({at, tokens.after(brace)}, indices)) {
        return false;
      }
    }
    if (tokens[at] == "threadIdx" && before == "::") {
      return false;
    }
  }
  return !tokens.contains({kernel.whole.begin, kernel.body.begin}, indices);
}

// The body stays where it is, so that errors in it are reported there. The
// inner lambda gives each thread its own copy of the parameters.
void wrap(Tokens& tokens, const Definition& kernel, bool may_be_plain) {
  const auto [begin, end] = kernel.body;
  const bool has_local_indices = can_have_local_indices(tokens, kernel);
  const bool is_plain =
      may_be_plain && has_local_indices && !may_wait(tokens, kernel.body);
  std::string start = "{ ";
  for (const char* name : {"__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"}) {
    const std::string outer = std::string("uncuda") + name;
    if (tokens.contains(kernel.body, {name})) {
      start += "static const char* const " + outer + " = " + name + "; ";
    }
    for (Index at = begin; at < end; ++at) {
      if (tokens[at] == name) {
        tokens.edit(at) = outer;
      }
    }
  }
  start += "::uncuda::kernels::";
  start += is_plain ? "launch_as_loop" : "launch_as_threads";
  start += has_local_indices
               ? "(__func__, [=](const ::uint3 threadIdx, const ::uint3 "
                 "blockIdx, const ::dim3 blockDim, const ::dim3 gridDim)"
               : "(__func__, [=](::uint3, ::uint3, ::dim3, ::dim3)";
  tokens.edit(begin - 1) = start + " { [=]() mutable {";
  tokens.edit(end) += "(); }); }";
}

// The C library's would count microseconds, and the device's counts cycles.
void rewrite_clock(Tokens& tokens, Range body) {
  for (Index at = body.begin; at < body.end; ++at) {
    const Token& before = tokens[at - 1];
    if (tokens[at] == "clock" && tokens[at + 1] == "(" &&
        tokens[at + 2] == ")" && !before.is_any({".", "->", "::"}) &&
        (!before.is_name() || before == "return")) {
      tokens.edit(at) = "::uncuda_clock";
    }
  }
}

// Each file has its own device variables, but for those that it calls `extern`.
void keep_variables_private(
    Tokens& tokens, const std::vector<Definition>& definitions) {
  std::set<std::string_view> shared;
  for (const Definition& definition : definitions) {
    const Index begin = definition.whole.begin;
    const Index end = tokens.find(definition.whole, {"=", "{", ";"});
    const Index qualifier = tokens.find({begin, end}, {"__device__"});
    if (qualifier == end || parameters_in(tokens, {begin, end}) < end) {
      continue;
    }
    const bool is_extern = tokens.contains({begin, end}, {"extern"});
    bool stays = tokens.contains(
                     {begin, end}, {"static", "extern", "template", "typedef",
                                    "inline", "operator", "__shared__"}) ||
                 (tokens.contains({begin, end}, {"struct", "class", "enum"}) &&
                  tokens[end] == "{" && tokens[tokens.after(end)] == ";");
    for (Index at = begin; at < end; at = tokens.after(at)) {
      if (tokens[at].is_name() &&
          tokens[at + 1].is_any({"[", ",", "=", "{", ";"})) {
        stays =
            stays || shared.contains(tokens[at].text) || tokens[at - 1] == "::";
        shared.insert(is_extern ? tokens[at].text : "");
      }
    }
    if (!stays) {
      const bool is_late = tokens.contains({begin, qualifier}, {"*"});
      tokens.edit(is_late ? begin : qualifier).insert(0, "static ");
    }
  }
}

}  // namespace

void wrap_kernels(
    Tokens& tokens, const std::vector<Definition>& definitions,
    bool is_relocatable) {
  for (const char* qualifier : {"__global__", "__device__"}) {
    tokens.erase_everywhere(qualifier);
  }
  if (!is_relocatable) {
    keep_variables_private(tokens, definitions);
  }
  bool callees_need_threads = is_relocatable;
  std::set<const Definition*> in_lockstep;
  for (const Definition& it : definitions) {
    rewrite_shared(tokens, it);
    if (it.is_kernel || tokens.contains(it.whole, {"__device__"})) {
      rewrite_clock(tokens, it.body);
      rewrite_broadcasts(tokens, it.body);
      if (rewrite_lockstep(tokens, it)) {
        in_lockstep.insert(&it);
      }
    }
    callees_need_threads =
        callees_need_threads ||
        (!it.is_kernel &&
         (in_lockstep.contains(&it) || needs_own_thread(tokens, it.whole)));
  }
  note_cast_kernels(tokens, definitions);
  rewrite_launches(tokens);
  for (const Definition& it : definitions) {
    if (it.is_kernel && it.has_body) {
      wrap(tokens, it, !callees_need_threads && !in_lockstep.contains(&it));
    }
  }
}

}  // namespace uncuda::kernels
