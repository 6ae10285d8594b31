// Half-precision matrix products that accumulate in float32 and round once.
#pragma once

namespace uncuda::half {

// Takes the place of torch's reference loops, or gives it back. torch calls
// those only when no library serves the type on this CPU. Safe at any time.
void use_fast_gemm(bool on);

}  // namespace uncuda::half
