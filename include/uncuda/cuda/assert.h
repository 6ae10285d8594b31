// In a kernel a failed `assert` ends only the launch, and not the process. Like
// the C library's header, this one can be included again.
#pragma GCC system_header
#include_next <assert.h>

#if defined(__CUDACC__) && !defined(NDEBUG)
#include <uncuda/kernels/runtime_state.h>
#undef assert
#define assert(...)                         \
  (static_cast<bool>(__VA_ARGS__)           \
       ? void()                             \
       : ::uncuda::kernels::fail_assertion( \
             #__VA_ARGS__, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif
