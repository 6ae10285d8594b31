#include "probe/child/report.h"

#include <array>
#include <charconv>
#include <cmath>

#include "probe/platform/system.h"

namespace uncuda::probe::child {

Report Report::operator[](std::string_view key) const {
  std::string pointer = pointer_ + "/";
  for (const char letter : key) {
    if (letter == '~' || letter == '/') {
      pointer += letter == '~' ? "~0" : "~1";
    } else {
      pointer += letter;
    }
  }
  return Report(pointer);
}

void Report::set(double number) const {
  std::array<char, 32> text{};
  std::to_chars(
      text.data(), text.data() + text.size() - 1, number,
      std::chars_format::scientific);
  send('j', std::isfinite(number) ? text.data() : "null");
}

void Report::send(char kind, std::string_view value) const {
  std::string message = pointer_ + '\0' + kind;
  message += value.substr(0, value.find('\0'));
  message += '\0';
  platform::send_report(message);
}

}  // namespace uncuda::probe::child
