// Lets GCC vectorise loops that call the C maths library.
#pragma once

#include <stdint.h>

// glibc has vector forms, within 4 ulp, but offers them only to -ffast-math.
#if defined(__GLIBC__) && defined(__x86_64__) && !defined(__clang__)
#define UNCUDA_VECTORISED extern "C" __attribute__((simd("notinbranch"))) float
UNCUDA_VECTORISED expf(float) noexcept;
UNCUDA_VECTORISED logf(float) noexcept;
UNCUDA_VECTORISED sinf(float) noexcept;
UNCUDA_VECTORISED cosf(float) noexcept;
UNCUDA_VECTORISED powf(float, float) noexcept;
#if __GLIBC_PREREQ(2, 35)
UNCUDA_VECTORISED exp2f(float) noexcept;
UNCUDA_VECTORISED expm1f(float) noexcept;
UNCUDA_VECTORISED log2f(float) noexcept;
UNCUDA_VECTORISED log1pf(float) noexcept;
UNCUDA_VECTORISED tanhf(float) noexcept;
UNCUDA_VECTORISED erff(float) noexcept;
#endif
#undef UNCUDA_VECTORISED
#endif
