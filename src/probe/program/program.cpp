#include "probe/program/program.h"

#include <cstdio>
#include <fstream>
#include <random>

#include "probe/child/registry.h"
#include "probe/printing.h"
#include "probe/program/options.h"
#include "probe/wire.h"

namespace uncuda::probe {
namespace {

void print_line(const std::string& text) {
  if (!platform::print(text + "\n", platform::Stream::kOutput)) {
    throw std::runtime_error("cannot write the report");
  }
}

void say(const std::string& text) {
  platform::print("uncuda-doctor: " + text + "\n", platform::Stream::kErrors);
}

std::string indented(const Json& json, bool only_ascii) {
  return json.dump(2, ' ', only_ascii, Json::error_handler_t::replace);
}

// Whole or not at all, and through a link rather than over it.
void save_card(const std::string& name, const Json& card) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path file = fs::weakly_canonical(platform::to_path(name), error);
  const fs::file_status former = fs::status(file, error);
  if (fs::exists(former) && !fs::is_regular_file(former)) {
    throw std::runtime_error("cannot write " + name + ": it is not a file");
  }
  fs::path draft = file;
  draft += "." + std::to_string(std::random_device()()) + ".tmp";
  std::ofstream stream(draft, std::ios::binary);
  stream << indented(card, false) << '\n';
  stream.close();
  if (stream) {
    if (fs::exists(former)) {
      fs::permissions(draft, former.permissions(), error);
    }
    fs::rename(draft, file, error);
  }
  if (!stream || error) {
    fs::remove(draft, error);
    throw std::runtime_error(
        "cannot write " + name +
        ": its folder must exist, have room and allow writing");
  }
  say("wrote " + name);
}

int examine_and_print(const Request& request) {
  if (request.wants_help) {
    print_line(trimmed(kHelp));
    return 0;
  }
  const Json result = run_doctor(
      Json::object(), request.examination,
      {request.time_limit, {}, platform::own_program()});
  if (request.card) {
    save_card(*request.card, at(result, "vramcard"));
  }
  print_line(
      request.as_json ? indented(result, true)
                      : render(result, request.verbose));
  // The worst finding is the first.
  return text_at(result, "findings/0/level") == "error" ? 1 : 0;
}

}  // namespace

int run_program(const Names& arguments) {
  if (!arguments.empty() && arguments[0] == kChildOption) {
    child::run(std::span(arguments).subspan(1));
  }
  int status = 2;
  try {
    status = examine_and_print(parse_request(arguments));
  } catch (const std::exception& error) {
    say(error.what());
  }
  if (platform::is_alone_on_console()) {
    platform::print(
        "\nPress Enter to close this window.", platform::Stream::kOutput);
    std::getchar();
  }
  return status;
}

}  // namespace uncuda::probe
