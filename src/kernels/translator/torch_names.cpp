#include "kernels/translator/torch_names.h"

#include <algorithm>
#include <set>

namespace uncuda::kernels {
namespace {

const std::string kOurType = "::c10::DeviceType::PrivateUse1";

// A program may have a `Backend::CUDA` or a `kCUDA` of its own.
std::set<std::string_view> own_names(const Tokens& tokens) {
  std::set<std::string_view> names;
  for (Index at = 0; at < tokens.size(); ++at) {
    if (tokens[at] == "kCUDA" && tokens[at + 1] == "=" &&
        tokens[at - 1] != "::") {
      names.insert(tokens[at].text);
    }
    if (tokens[at] != "enum") {
      continue;
    }
    const bool is_scoped = tokens[at + 1].is_any({"class", "struct"});
    const Index brace = tokens.find({at, at + 12}, {"{", ";"});
    if (tokens[brace] != "{") {
      continue;
    }
    names.insert(tokens[at + (is_scoped ? 2 : 1)].text);
    if (!is_scoped &&
        tokens.contains({brace, tokens.after(brace)}, {"kCUDA"})) {
      names.insert("kCUDA");
    }
    at = tokens.after(brace) - 1;
  }
  return names;
}

bool is_dispatch_key(const Tokens& tokens, Index at, std::string_view device) {
  return tokens[at].text.ends_with(device) && tokens[at - 1] == "::" &&
         tokens[at - 2] == "DispatchKey" &&
         !is_torchs_cuda_header(tokens[at].file);
}

// Beside kernels for CUDA, those for PrivateUse1 are for some other device.
// They would replace CUDA's, so they get a key that no tensor has.
void set_other_devices_aside(Tokens& tokens) {
  std::vector<Index> others;
  bool has_cuda = false;
  for (Index at = 0; at < tokens.size(); ++at) {
    has_cuda = has_cuda || is_dispatch_key(tokens, at, "CUDA");
    if (is_dispatch_key(tokens, at, "PrivateUse1")) {
      others.push_back(at);
    }
  }
  for (const Index at : has_cuda ? others : std::vector<Index>{}) {
    if (tokens[at].text.starts_with("Autocast")) {
      // There is no AutocastPrivateUse2.
      tokens.edit(at) = "PrivateUse3";
    } else {
      tokens.edit(at).back() = '2';
    }
  }
}

class Renamer {
 public:
  explicit Renamer(Tokens& tokens) : tokens_(tokens), own_(own_names(tokens)) {}

  void rename_constant(Index at) {
    const Token& token = tokens_[at];
    if (token == "kCUDA" && is_torchs(at) && !is_in_enumeration(at)) {
      tokens_.edit(at) = "kPrivateUse1";
    }
    if (!is_in_torchs_enumeration(at)) {
      return;
    }
    // The last two are from when CUDA was the only device that had them.
    if (token.text.ends_with("CUDA") || token == "CUDABit") {
      tokens_.edit(at).replace(token.text.find("CUDA"), 4, "PrivateUse1");
    } else if (token == "Autocast") {
      tokens_.edit(at) += "PrivateUse1";
    } else if (token == "CUDATensorId") {
      tokens_.edit(at) = "PrivateUse1";
    }
  }

  // `at` is a name before parentheses.
  void rename_call(Index at) {
    const Token& name = tokens_[at];
    const Index close = tokens_[at + 1].partner;
    const bool is_method = tokens_[at - 1].is_any({".", "->"});
    if (name == "is_cuda" && is_method) {
      tokens_.edit(at) = "is_privateuseone";
    } else if (
        name == "is_cuda" && tokens_[at - 1] == "bool" &&
        tokens_[close + 1] == "const") {
      // A class of the program's own, whose callers cannot be told from
      // torch's.
      Index start = at;
      while (tokens_[start - 1].is_name()) {
        --start;
      }
      tokens_.edit(start).insert(
          0, "bool is_privateuseone() const { return is_cuda(); } ");
    } else if (name == "cuda" && is_method && close == at + 2) {
      tokens_.edit(at) = "to";
      tokens_.edit(at + 1) += kOurType;
    } else if (name == "aoti_torch_device_type_cuda") {
      tokens_.edit(at) = "aoti_torch_device_type_privateuse1";
    } else if (name == "hasCUDA") {
      const Index start = tokens_.start_of_callee(at + 1);
      if (tokens_[start].is_any({"at", "torch", "globalContext"})) {
        tokens_.replace({start, close + 1}, "true");
      }
    } else if (
        scope_of(at) == "autocast" ||
        (name == "cached_cast" && !is_method && scope_of(at).empty() &&
         (!tokens_[at - 1].is_name() || tokens_[at - 1] == "return"))) {
      give_autocast_our_device(at, close);
    }
  }

 private:
  std::string_view scope_of(Index at) const {
    return tokens_[at - 1] == "::" ? tokens_[at - 2].text : "";
  }

  bool is_torchs(Index at) const {
    const Token scope{Token::kName, scope_of(at), {}};
    return scope.is_any({"at", "c10", "torch", "headeronly", "stable"}) ||
           (scope == "" && !own_.contains(tokens_[at].text));
  }

  bool is_in_torchs_enumeration(Index at) const {
    const Token scope{Token::kName, scope_of(at), {}};
    if (scope == "Type") {
      return scope_of(at - 2) == "Device" && is_torchs(at - 4);
    }
    return scope.is_any(
               {"DeviceType", "DispatchKey", "Backend", "BackendComponent"}) &&
           is_torchs(at - 2);
  }

  // As in `enum class Where { kCPU, kCUDA }`.
  bool is_in_enumeration(Index at) const {
    for (Index before = at - std::min<Index>(at, 100); before < at; ++before) {
      if (tokens_[before] == "enum") {
        const Index brace = tokens_.find({before, at}, {"{", ";"});
        if (tokens_[brace] == "{" && tokens_[brace].partner > at) {
          return true;
        }
      }
    }
    return false;
  }

  // These mean CUDA when they are given no device.
  void give_autocast_our_device(Index at, Index close) {
    const Token& name = tokens_[at];
    int arguments = 0;
    for (Index word = at + 2; word < close; ++word, ++arguments) {
      word = tokens_.find({word, close}, {","});
    }
    if ((name.is_any({"cached_cast", "prioritize"}) && arguments == 2) ||
        (name == "is_eligible" && arguments == 1)) {
      tokens_.edit(close).insert(0, ", " + kOurType);
    }
    for (const auto& [old, current] :
         {std::pair{"is_enabled", "is_autocast_enabled"},
          {"set_enabled", "set_autocast_enabled"},
          {"get_autocast_gpu_dtype", "get_autocast_dtype"},
          {"set_autocast_gpu_dtype", "set_autocast_dtype"}}) {
      if (name == old) {
        tokens_.edit(at) = current;
        tokens_.edit(at + 1) += kOurType + (arguments == 0 ? "" : ", ");
      }
    }
  }

  Tokens& tokens_;
  std::set<std::string_view> own_;
};

bool names_cuda_device(const Tokens& tokens, Index at) {
  return (tokens[at] == "\"cuda\"" || tokens[at].text.starts_with("\"cuda:")) &&
         tokens[at - 1].is_any({"(", "{", "="}) &&
         tokens.contains(
             {at - std::min<Index>(at, 3), at}, {"Device", "device", "to"});
}

}  // namespace

void rewrite_torch_names(Tokens& tokens, const std::string& device_type) {
  set_other_devices_aside(tokens);
  Renamer renamer(tokens);
  for (Index at = 0; at < tokens.size(); ++at) {
    if (names_cuda_device(tokens, at)) {
      tokens.edit(at).replace(1, 4, device_type);
    } else if (tokens[at + 1] == "(" && tokens[at + 1].partner > at + 1) {
      renamer.rename_call(at);
    } else if (tokens[at].is_name()) {
      renamer.rename_constant(at);
    }
  }
}

}  // namespace uncuda::kernels
