// Reads one type's bytes as another's.
#pragma once

#include <cstring>

namespace uncuda::kernels {

// Bytes that `From` lacks are zero.
template <typename To, typename From>
To copy_bits(const From& from) {
  To to{};
  std::memcpy(
      static_cast<void*>(&to), &from,
      sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

}  // namespace uncuda::kernels
