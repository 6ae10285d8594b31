// libFuzzer's entry to the translator. CONTRIBUTING.md says how to run it.
#include <uncuda/kernels/translate.h>

#include <cstdint>

extern "C" int LLVMFuzzerTestOneInput(
    const std::uint8_t* data, std::size_t size) {
  const std::string_view source(reinterpret_cast<const char*>(data), size);
  uncuda::kernels::translate(source, {{"/library"}, "sim"});
  uncuda::kernels::translate(source, {{"/library"}, "sim", false});
  uncuda::kernels::scan(source, "file.cu");
  return 0;
}
