// `tl.device_print`, whose lines are those that Triton prints on a GPU.
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/tiles.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <string>

namespace uncuda::tiles {
namespace {

void print_line(const std::string& rest) {
  std::printf(
      "pid (%u, %u, %u)%s\n", blockIdx.x, blockIdx.y, blockIdx.z, rest.c_str());
  std::fflush(stdout);
}

// Each index is as wide as the largest.
std::string indices(const I64* shape, I64 at) {
  I64 inner = 1;
  for (const I64* size = shape; *size != 0; ++size) {
    inner *= *size;
  }
  std::string text;
  for (; *shape != 0; ++shape) {
    inner /= *shape;
    const std::string index = std::to_string(at / inner % *shape);
    text.append(text.empty() ? "" : ", ")
        .append(std::to_string(*shape - 1).size() - index.size(), ' ')
        .append(index);
  }
  return text;
}

}  // namespace

void print_prefix(const char* prefix) {
  print_line(prefix);
}

void print_element(
    const char* prefix, const I64* shape, I64 at, const char* format, ...) {
  // The largest double has 309 digits before its point.
  std::array<char, 400> value{};
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(value.data(), value.size(), format, arguments);
  va_end(arguments);
  print_line(" idx (" + indices(shape, at) + ")" + prefix + value.data());
}

}  // namespace uncuda::tiles
