// NVTX for C++. As when no profiler is attached, it does nothing.
#pragma once

#include "nvToolsExt.h"

#define NVTX3_CPP_DEFINITIONS_V1_0
#define NVTX3_FUNC_RANGE() static_cast<void>(0)
#define NVTX3_FUNC_RANGE_IN(Domain) static_cast<void>(sizeof(Domain*))
#define NVTX3_FUNC_RANGE_IF(condition) static_cast<void>(condition)
#define NVTX3_FUNC_RANGE_IF_IN(Domain, condition) static_cast<void>(condition)

namespace nvtx3 {
inline namespace v1 {

// It can be made from anything, and keeps nothing.
template <typename Tag>
struct uncuda_ignored {
  template <typename... Arguments>
  constexpr uncuda_ignored(const Arguments&...) noexcept {}

  template <typename... Names, typename... Arguments>
  static const uncuda_ignored& get(const Arguments&...) noexcept {
    static const uncuda_ignored only;
    return only;
  }
};

struct domain {
  struct global {};

  template <typename Name = global>
  static const domain& get() noexcept {
    static const domain only;
    return only;
  }
  operator nvtxDomainHandle_t() const noexcept {
    return nullptr;
  }
};

using rgb = uncuda_ignored<struct rgb_tag>;
using argb = uncuda_ignored<struct argb_tag>;
using color = uncuda_ignored<struct color_tag>;
using category = uncuda_ignored<struct category_tag>;
using message = uncuda_ignored<struct message_tag>;
using payload = uncuda_ignored<struct payload_tag>;
using event_attributes = uncuda_ignored<struct event_tag>;
using range_handle = uncuda_ignored<struct handle_tag>;

template <typename Domain = domain::global>
using named_category_in = category;
template <typename Domain = domain::global>
using registered_string_in = message;
using named_category = category;
using registered_string = message;

template <typename Domain = domain::global>
struct [[maybe_unused]] scoped_range_in {
  template <typename... Arguments>
  explicit scoped_range_in(const Arguments&...) noexcept {}
};
template <typename Domain = domain::global>
using unique_range_in = scoped_range_in<Domain>;
using scoped_range = scoped_range_in<>;
using unique_range = scoped_range;

template <typename Domain = domain::global, typename... Arguments>
void mark_in(const Arguments&...) noexcept {}
template <typename... Arguments>
void mark(const Arguments&...) noexcept {}
template <typename Domain = domain::global, typename... Arguments>
range_handle start_range_in(const Arguments&...) noexcept {
  return {};
}
template <typename... Arguments>
range_handle start_range(const Arguments&...) noexcept {
  return {};
}
template <typename Domain = domain::global>
void end_range_in(range_handle) noexcept {}
inline void end_range(range_handle) noexcept {}

}  // namespace v1
}  // namespace nvtx3
