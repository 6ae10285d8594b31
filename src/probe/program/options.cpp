#include "probe/program/options.h"

#include <sstream>

namespace uncuda::probe {
namespace {

template <typename Number>
Number parse_number(const std::string& name, const std::string& text) {
  Number number{};
  std::istringstream stream(trimmed(text));
  if (!(stream >> number) || !stream.eof() ||
      !(std::abs(static_cast<double>(number)) < 0x1p40)) {
    throw std::invalid_argument(
        name + " must be a number under 2**40, not '" + text + "'");
  }
  return number;
}

std::chrono::duration<double> parse_time_limit() {
  const std::string name = "UNCUDA_PROBE_TIMEOUT";
  const std::string text = trimmed(platform::variable(name.c_str()));
  if (text.empty()) {
    return Runner::kDefaultLimit;
  }
  const auto seconds = parse_number<double>(name, text);
  if (seconds <= 0 || seconds > 86400) {
    throw std::invalid_argument(
        name + " must be a number of seconds, not '" + text + "'");
  }
  return std::chrono::duration<double>(seconds);
}

}  // namespace

const char* const kHelp = R"(usage: uncuda-doctor [options]

Say what this machine has, whether its parts fit together, and how to fix what
does not. This is `uncuda doctor` without Python, so it does not examine torch.
It exits with 1 if it finds an error, and with 2 for bad input.

options:
  -h, --help                show this help
  --json                    print JSON alone
  -v, --verbose             add paths, evidence and what was tried
  --full                    also check CANN, variables, compilers and disk space
  --compute-check           multiply with cuBLAS, against the CPU
  --no-mpi                  skip MPI, which is slow to start
  --estimate-mb N           rate the risk that N MB does not fit
  --write-card              save the machine's card (--no-write-card: do not)
  -o, --output FILE         save it here (default: system.vramcard.json)

memory probe:
  --probe                   allocate device memory, to see how much can be had
  --probe-max-mb N          the most to try (default: 1024)
  --probe-step-mb N         each allocation, 64 to 1024 (default: 128)
  --probe-free-floor-mb N   what to leave free (default: 2048)
  --probe-max-free-ratio N  the largest share of free memory (default: 0.9)
)";

Request parse_request(const Names& arguments) {
  Request request;
  Examination& asked = request.examination;
  AllocationLimits limits;
  bool with_probe = false;
  bool without_mpi = false;
  std::optional<bool> wants_card;
  const std::map<std::string, bool*> switches = {
      {"-h", &request.wants_help},
      {"--help", &request.wants_help},
      {"-v", &request.verbose},
      {"--verbose", &request.verbose},
      {"--json", &request.as_json},
      {"--compute-check", &asked.with_compute_check},
      {"--full", &asked.full},
      {"--no-mpi", &without_mpi},
      {"--probe", &with_probe}};
  const std::map<std::string, std::int64_t*> sizes = {
      {"--probe-max-mb", &limits.max_mb},
      {"--probe-step-mb", &limits.step_mb},
      {"--probe-free-floor-mb", &limits.floor_mb}};

  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string& word = arguments[at];
    const std::string name = word.substr(0, word.find('='));
    const auto value = [&] {
      if (name == word && ++at == arguments.size()) {
        throw std::invalid_argument(name + " needs a value");
      }
      return name == word ? arguments[at] : word.substr(name.size() + 1);
    };
    if (switches.contains(word)) {
      *switches.at(word) = true;
    } else if (word == "--write-card" || word == "--no-write-card") {
      wants_card = word == "--write-card";
    } else if (name == "-o" || name == "--output") {
      request.card = value();
    } else if (sizes.contains(name)) {
      *sizes.at(name) = parse_number<std::int64_t>(name, value());
    } else if (name == "--probe-max-free-ratio") {
      limits.max_free_ratio = parse_number<double>(name, value());
    } else if (name == "--estimate-mb") {
      asked.estimate_mb = parse_number<std::int64_t>(name, value());
    } else {
      throw std::invalid_argument(
          "unknown option '" + word + "'; --help lists them");
    }
  }

  if (asked.estimate_mb.value_or(1) <= 0) {
    throw std::invalid_argument("--estimate-mb must be above zero");
  }
  asked.with_mpi = !without_mpi;
  if (with_probe) {
    asked.allocation = limits;
  }
  if (wants_card.value_or(request.card.has_value())) {
    request.card = request.card.value_or("system.vramcard.json");
  } else {
    request.card.reset();
  }
  request.time_limit = parse_time_limit();
  return request;
}

}  // namespace uncuda::probe
