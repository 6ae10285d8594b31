// The doctor's result, for people.
#pragma once

#include "probe/json.h"
#include "probe/text.h"

namespace uncuda::probe {

// Lines in aligned columns.
Names table(const std::vector<Names>& rows);
// For a card's `risk_estimate`.
std::string risk_line(const Json& risk);
// For what `run_doctor` returns. There is no newline at its end.
std::string render(const Json& result, bool verbose);

}  // namespace uncuda::probe
