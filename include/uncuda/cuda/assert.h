// In CUDA sources a failed `assert` throws, where the C library's would end the
// whole Python process. Like that header, this one can be included again.
#pragma GCC system_header
#include_next <assert.h>

#if defined(__CUDACC__) && !defined(NDEBUG)
#include <uncuda/kernels/runtime_state.h>
#undef assert
#define assert(...)               \
  (static_cast<bool>(__VA_ARGS__) \
       ? void()                   \
       : ::uncuda::kernels::fail_assertion(#__VA_ARGS__, __FILE__, __LINE__))
#endif
