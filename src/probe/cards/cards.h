// Cards: a machine's description, in vramsuite's format. See
// docs/reference/cards.md.
#pragma once

#include "probe/json.h"

namespace uncuda::probe::cards {

inline constexpr const char* kSchema = "vramcard@0.1.0-alpha";

// The accelerator that `gpu` and `memory` describe; null if there is none.
const Json& primary_device(const Json& devices);

Json create(const Json& fingerprint);
Json compare(const Json& left, const Json& right);
Json validate(const Json& card);
// The errors of `validate` that leave a card's values unusable.
Json structure_errors(const Json& card);

// `memory` is a card's.
Json estimate_risk(std::int64_t required_mb, const Json& memory);
// The risk that the peak in a report of `run --report` overflows the card's
// machine. Throws std::invalid_argument for a report that cannot be rated.
Json fit(const Json& report, const Json& card);

}  // namespace uncuda::probe::cards
