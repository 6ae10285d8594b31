// The options of `uncuda-doctor`, which are those of `uncuda doctor`.
#pragma once

#include "probe/doctor.h"

namespace uncuda::probe {

struct Request {
  Examination examination;
  std::chrono::duration<double> time_limit = Runner::kDefaultLimit;
  bool wants_help = false;
  bool as_json = false;
  bool verbose = false;
  // Where to save the card, if it is wanted.
  std::optional<std::string> card;
};

extern const char* const kHelp;

// Also reads UNCUDA_PROBE_TIMEOUT. Throws std::invalid_argument.
Request parse_request(const Names& arguments);

}  // namespace uncuda::probe
