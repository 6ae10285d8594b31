#include "kernels/translator/deferred.h"

namespace uncuda::kernels {
namespace {

std::string in_hexadecimal(const Refusal& refusal, const char* before_byte) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte :
       refusal.file + ':' + std::to_string(refusal.line) +
           ": error: " + refusal.feature + " cannot run on the virtual GPU; " +
           refusal.advice) {
    text.append(before_byte).append({kDigits[byte / 16], kDigits[byte % 16]});
  }
  return text;
}

}  // namespace

Refusal refusal_at(
    const Token& token, std::string feature, std::string advice) {
  const std::string_view file = token.file;
  std::string unescaped;
  for (std::size_t at = 0; at < file.size(); ++at) {
    at += file[at] == '\\' && at + 1 < file.size() ? 1 : 0;
    unescaped += file[at];
  }
  return {unescaped, token.line, std::move(feature), std::move(advice)};
}

std::string refusal_if_emitted(const Refusal& refusal) {
  return R"(asm volatile(".error \"uncuda-refusal-)" +
         in_hexadecimal(refusal, "") + R"(\""))";
}

std::string fault_for(const Refusal& refusal) {
  return "::uncuda::kernels::fault(\"" + in_hexadecimal(refusal, "\\x") + "\")";
}

}  // namespace uncuda::kernels
