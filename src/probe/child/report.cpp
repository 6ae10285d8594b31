#include "probe/child/report.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>

#include "probe/wire.h"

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
  for (std::string_view rest = message; !rest.empty();) {
    const auto written = write(kReportDescriptor, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) {
      _exit(1);
    }
    rest.remove_prefix(written < 0 ? 0 : written);
  }
}

}  // namespace uncuda::probe::child
