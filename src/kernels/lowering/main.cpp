// uncuda-lower LIBLLVM HOST DEVICE OUTPUT [--fibers] [--relocatable] [-O1|2|3]
//              [-- COMMAND THAT COMPILES A DEFERRED KERNEL]
// uncuda-lower LIBLLVM BITCODE KERNEL OUTPUT --deferred|--watched
//
// A program of its own, so that LLVM cannot end Python's process, or clash with
// another LLVM in it. An output that ends in `.ll` is text.
#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "kernels/lowering/keeping.h"
#include "kernels/lowering/lower.h"

namespace {

using namespace uncuda::lowering;

void run(const std::vector<std::string>& words) {
  if (words.size() < 4) {
    throw std::runtime_error("uncuda-lower needs a library and three files");
  }
  uncuda::llvm::load(words[0].c_str());
  const auto has = [&words](const char* flag) {
    return std::ranges::count(words, flag) != 0;
  };
  Module result = nullptr;
  std::vector<std::string> notes;
  if (has("--deferred")) {
    result = read_kept(words[1], words[2]);
    notes = lower_deferred(result, words[2]);
  } else if (has("--watched")) {
    result = read_kept(words[1], words[2]);
    lower_watched(result, words[2]);
  } else {
    const auto dashes = std::ranges::find(words, "--");
    result = read_module(words[1]);
    notes = lower(
        result, read_module(words[2]),
        {!has("--fibers"),
         has("--relocatable"),
         has("-O3")   ? 3
         : has("-O2") ? 2
         : has("-O1") ? 1
                      : 0,
         {dashes + (has("--") ? 1 : 0), words.end()}});
  }
  for (const std::string& note : notes) {
    std::puts(note.c_str());
  }
  const std::string& output = words[3];
  char* message = nullptr;
  if ((output.ends_with(".ll")
           ? PrintModuleToFile(result, output.c_str(), &message)
           : WriteBitcodeToFile(result, output.c_str())) != 0) {
    throw std::runtime_error(output + " cannot be written");
  }
}

}  // namespace

int main(int count, char** words) {
  try {
    run({words + 1, words + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
