// Operators that run torch's float32 kernels on widened pieces of their inputs.
#pragma once

namespace uncuda::half {

// Types that the CPU has instructions for are best left to torch.
struct WidenedTypes {
  bool float16 = false;
  bool bfloat16 = false;
};

// Replaces torch's convolution and attention kernels for these types. With no
// types, puts torch's own back. No other thread may be running those operators.
void use_widened_operators(WidenedTypes types);

}  // namespace uncuda::half
