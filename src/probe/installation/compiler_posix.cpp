#include <wordexp.h>

#include "probe/installation/checks.h"

namespace uncuda::probe::installation {
namespace {

// As python/uncuda/_build/compilers.py chooses it. Empty if there is none.
std::vector<std::string> find_compiler() {
  const std::string named = variable("CXX");
  if (named.empty()) {
    for (const char* name : {"c++", "g++", "clang++"}) {
      if (find_program(name)) {
        return {name};
      }
    }
    return {};
  }
  wordexp_t words{};
  if (wordexp(named.c_str(), &words, WRDE_NOCMD) != 0) {
    return {};
  }
  std::vector<std::string> command(
      words.we_wordv, words.we_wordv + words.we_wordc);
  wordfree(&words);
  if (!command.empty() && !find_program(command[0])) {
    command.clear();
  }
  return command;
}

Check try_compiler(Names command, const Runner& runner) {
  const std::string topic = "C++ compiler";
  const std::string fix =
      std::string(
          platform::this_system() == platform::System::kMacos
              ? "Run `xcode-select --install`"
              : "Install g++ 11 or later") +
      ", or name a compiler in CXX; the virtual GPU needs it.";
  if (command.empty()) {
    const std::string named = variable("CXX");
    return {
        topic, Status::kWarning,
        "no C++ compiler was found (looked for " +
            (named.empty() ? "c++, g++ and clang++" : "CXX=" + named) + ")",
        fix};
  }
  const std::string name = command[0];
  command.insert(command.begin(), "compiler");
  const Json results = runner.run({{"compiler", command}});
  const Json& result = at(results, "compiler");
  if (!is_true(result, "runs")) {
    return {
        topic, Status::kWarning, "the C++ compiler " + name + " does not run",
        fix};
  }
  const auto lines = split(text_at(result, "process/output"), "\r\n");
  const std::string version = lines.empty() ? name : lines[0];
  return is_true(result, "has_cxx20")
             ? Check{topic, Status::kOk, version}
             : Check{
                   topic, Status::kWarning, version + " cannot compile C++20",
                   fix};
}

}  // namespace

Names check_compiler(const Runner& runner, Checks& checks) {
  const Names command = find_compiler();
  // A short limit is meant for drivers.
  Runner patient = runner;
  patient.time_limit = std::max(runner.time_limit, Runner::kDefaultLimit);
  checks.push_back(try_compiler(command, patient));
  return command;
}

}  // namespace uncuda::probe::installation
