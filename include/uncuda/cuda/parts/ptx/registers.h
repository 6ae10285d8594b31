// PTX's registers, which hold bits, and its types. The translator turns inline
// PTX into calls of what is in this folder: see its ptx_table.cpp.
#pragma once

#include <limits>
#include <type_traits>

#include "../address_spaces.h"
#include "../rounding.h"

namespace uncuda::ptx {

using kernels::copy_bits;

using U8 = unsigned char;
using U16 = unsigned short;
using U32 = unsigned;
using U64 = unsigned long long;
using U128 = __uint128_t;
using S8 = signed char;
using S64 = long long;

// A narrow type is a format, whose values are computed as floats or integers.
using Half = kernels::HalfFormat;
using Bf16 = kernels::Bfloat16Format;
using E4m3 = kernels::Fp8Format<3>;
using E5m2 = kernels::Fp8Format<2>;
struct Tf32 {
  static constexpr unsigned kBits = 32;
  static float decode(U32 bits) {
    return copy_bits<float>(bits & ~0x1FFFU);
  }
};
template <typename Whole>
struct Nibble {
  static constexpr unsigned kBits = 4;
  static int decode(U32 bits) {
    return static_cast<Whole>(bits << 28) >> 28;
  }
};
using U4 = Nibble<U32>;
using S4 = Nibble<int>;

// An instruction's modifiers, and a few opcodes.
using Modes = U64;
// clang-format off
namespace is {
enum : Modes {
  rn_ = 1 << 0, rz_ = 1 << 1, rm_ = 1 << 2, rp_ = 1 << 3, rna_ = 1 << 4,
  rni_ = 1 << 5, rzi_ = 1 << 6, rmi_ = 1 << 7, rpi_ = 1 << 8,
  ftz_ = 1 << 9, sat_ = 1 << 10, satfinite_ = 1 << 11, relu_ = 1 << 12,
  NaN_ = 1 << 13, cvt_ = 1 << 14, cc_ = 1 << 15,
  addc_ = 1 << 16, subc_ = addc_, madc_ = addc_,
  hi_ = 1 << 17, add_ = 1 << 18, wrap_ = 1 << 19, shiftamt_ = 1 << 20,
  volatile_ = 1 << 21, relaxed_ = 1 << 22, cv_ = relaxed_,
  acquire_ = 1 << 23, release_ = 1 << 24,
  up_ = 1 << 25, down_ = 1 << 26, bfly_ = 1 << 27, trans_ = 1 << 28,
  parity_ = 1 << 29, po_ = 1 << 30, shr7_ = 1ULL << 31, shr15_ = 1ULL << 32,
};
}  // namespace is
// clang-format on

template <typename T>
constexpr unsigned bits_of() {
  if constexpr (std::is_class_v<T>) {
    return T::kBits;
  } else {
    return 8 * sizeof(T);
  }
}

// Blocks are dealt out in turn.
inline unsigned multiprocessor() {
  return ((U64{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) %
         kernels::multiprocessor_count();
}

// A register that outlasts its `asm` statement.
template <typename Bits, U64 kName>
Bits& lasting() {
  UNCUDA_SHARED Bits by_rank[kernels::kMaxBlockThreads];
  return by_rank[kernels::thread_rank()];
}

// Subnormal numbers become zeros, if the instruction says so.
template <typename T, Modes kModes, typename Real>
Real flushed(Real value) {
  if constexpr (
      !(kModes & is::ftz_) || (std::is_class_v<T> && kModes & is::cvt_)) {
    return value;
  } else {
    constexpr Real kLeast =
        std::is_same_v<T, Half> ? 0x1p-14F : std::numeric_limits<Real>::min();
    return std::fabs(value) < kLeast ? value * 0 : value;
  }
}

// Reads a register or a literal as a T.
template <typename T, Modes kModes = 0, typename From>
auto get(From from) {
  if constexpr (std::is_class_v<T>) {
    constexpr U32 kMask = ~0U >> (32 - T::kBits);
    return flushed<T, kModes>(T::decode(get<U32>(from) & kMask));
  } else if constexpr (std::is_floating_point_v<T>) {
    return flushed<T, kModes>(
        std::is_floating_point_v<From> ? T(from) : copy_bits<T>(from));
  } else {
    return std::is_floating_point_v<From> ? copy_bits<T>(from) : T(from);
  }
}

// A signed value fills a wider register with its sign.
template <typename Register, typename Value>
void put(Register& to, Value value) {
  to = get<Register>(value);
}

// Between C++'s variables and the registers of an `asm` statement.
template <typename Register, typename Variable>
Register take(Variable from) {
  if constexpr (std::is_integral_v<Variable> || std::is_enum_v<Variable>) {
    return static_cast<Register>(from);
  } else if constexpr (std::is_pointer_v<Variable>) {
    return reinterpret_cast<U64>(from);
  } else {
    return copy_bits<Register>(from);
  }
}
template <typename Variable, typename Register>
void give(Variable& to, Register from) {
  using Plain = std::remove_cv_t<Variable>;
  if constexpr (std::is_integral_v<Plain> || std::is_pointer_v<Plain>) {
    to = (Plain)from;
  } else {
    to = copy_bits<Plain>(from);
  }
}

template <typename Value>
U64 at_bit(unsigned bit, Value value) {
  return copy_bits<U64>(value) << bit;
}

// `{a, b}` in a move: the parts of one wider register, from the lowest.
template <typename T, typename... Parts>
T pack(Parts... parts) {
  if constexpr (sizeof...(Parts) == 1) {
    return get<T>(parts...);
  } else {
    constexpr unsigned kWidth = bits_of<T>() / sizeof...(Parts);
    constexpr U64 kMask = ~0ULL >> (64 - kWidth);
    T whole = 0;
    unsigned at = 0;
    ((whole |= T(get<U64>(parts) & kMask) << kWidth * at++), ...);
    return whole;
  }
}
template <typename T, typename... Parts>
void unpack(T whole, Parts&... parts) {
  if constexpr (sizeof...(Parts) == 1) {
    put(parts..., whole);
  } else {
    constexpr unsigned kWidth = bits_of<T>() / sizeof...(Parts);
    unsigned at = 0;
    (put(parts, whole >> kWidth * at++), ...);
  }
}

// `{a, b}` anywhere else.
template <typename T, size_t kCount>
struct Vector {
  T all[kCount];
};
template <typename T, typename... Registers>
Vector<T, sizeof...(Registers)> gather(Registers... from) {
  return {{get<T>(from)...}};
}
template <typename T, size_t kCount, typename... Registers>
void scatter(const Vector<T, kCount>& values, Registers&... to) {
  static_assert(kCount == sizeof...(Registers), "the wrong size of vector");
  unsigned at = 0;
  (put(to, values.all[at++]), ...);
}

}  // namespace uncuda::ptx
