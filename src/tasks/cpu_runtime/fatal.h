// What ends a run.
#pragma once

#include <uncuda/tasks/orchestration.h>

#include <string>

namespace uncuda::tasks::cpu {

struct Fatal : std::runtime_error {
  Fatal(int code, const std::string& text)
      : std::runtime_error(text), code(code) {}

  int code;
};

// Describes the exception that is being handled.
inline Fatal current_fatal(const std::string& prefix = "") {
  try {
    throw;
  } catch (const Fatal& fatal) {
    return fatal;
  } catch (const std::invalid_argument& error) {
    return {kBadArguments, prefix + error.what()};
  } catch (const std::exception& error) {
    return {kRaisedByUser, prefix + error.what()};
  } catch (const char* text) {
    return {kRaisedByUser, prefix + text};
  } catch (...) {
    return {kRaisedByUser, prefix + "an exception of unknown type"};
  }
}

}  // namespace uncuda::tasks::cpu
