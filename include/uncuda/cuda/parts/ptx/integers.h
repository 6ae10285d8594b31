// PTX's instructions for integers and bits.
#pragma once

#include "../../device_functions.h"
#include "registers.h"

namespace uncuda::ptx {

template <typename T, typename From>
T clamped(From value) {
  using Limits = std::numeric_limits<T>;
  if (value < 0) {
    return S64(value) < S64(Limits::min()) ? Limits::min() : T(value);
  }
  return U64(value) > U64(Limits::max()) ? Limits::max() : T(value);
}

// ---- Arithmetic ----

// Programs pass it from one `asm` statement to the next.
inline U32& carry() {
  return lasting<U32, 0>();
}
template <Modes kModes, typename T, typename Bits = std::make_unsigned_t<T>>
T add_with_carry(T a, T b) {
  const Bits part = Bits(a) + Bits(b);
  const Bits sum = part + (kModes & is::addc_ ? carry() : 0);
  if constexpr ((kModes & is::cc_) != 0) {
    carry() = (part < Bits(a)) | (sum < part);
  }
  return sum;
}
template <Modes kModes, typename T, typename Bits = std::make_unsigned_t<T>>
T subtract_with_borrow(T a, T b) {
  const Bits part = Bits(a) - Bits(b);
  const Bits rest = part - (kModes & is::subc_ ? carry() : 0);
  if constexpr ((kModes & is::cc_) != 0) {
    carry() = (part > Bits(a)) | (rest > part);
  }
  return rest;
}

template <typename T>
auto product_wide(T a, T b) {
  using Signed = std::conditional_t<sizeof(T) == 8, __int128_t, S64>;
  using Unsigned = std::conditional_t<sizeof(T) == 8, U128, U64>;
  return std::conditional_t<std::is_signed_v<T>, Signed, Unsigned>(a) * b;
}
template <typename T>
T product_lo(T a, T b) {
  return U64(a) * U64(b);
}
template <typename T>
T product_hi(T a, T b) {
  return product_wide(a, b) >> bits_of<T>();
}
template <Modes kModes, typename T>
T product24(T a, T b) {
  const auto low = [](T value) { return T(U32(value) << 8) / 256; };
  return product_wide<T>(low(a), low(b)) >> (kModes & is::hi_ ? 16 : 0);
}
template <typename T>
T quotient(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == T(-1);
  return b == 0 ? T(-1) : negates ? T(0 - U64(a)) : T(a / b);
}

// ---- Bits ----

inline U32 by_table(U32 a, U32 b, U32 c, U32 table) {
  const auto entry = [table](int at) { return 0 - (table >> at & 1); };
  const auto mix = [](U32 by, U32 set, U32 clear) {
    return (by & set) | (~by & clear);
  };
  const auto half = [&](int at) {
    return mix(
        b, mix(c, entry(at + 3), entry(at + 2)),
        mix(c, entry(at + 1), entry(at)));
  };
  return mix(a, half(4), half(0));
}

template <typename T>
T shl(T value, U32 count) {
  return count < bits_of<T>() ? T(std::make_unsigned_t<T>(value) << count) : 0;
}
template <typename T>
T shr(T value, U32 count) {
  return count < bits_of<T>() ? value >> count : value < 0 ? T(-1) : 0;
}
template <typename T>
U32 popc(T value) {
  return __popcll(value);
}
template <typename T>
U32 clz(T value) {
  return sizeof(T) == 8 ? __clzll(value) : __clz(value);
}
template <Modes kModes, typename T>
U32 find_bit(T value) {
  const U32 zeros = clz(value < 0 ? ~value : value);
  return zeros == bits_of<T>()    ? ~0U
         : kModes & is::shiftamt_ ? zeros
                                  : bits_of<T>() - 1 - zeros;
}
template <typename T>
T extract(T value, U32 start, U32 length) {
  const U32 unused = length < bits_of<T>() ? bits_of<T>() - length : 0;
  return shr(shl(shr(value, start), unused), unused);
}
template <typename T>
T insert(T field, T into, U32 start, U32 length) {
  const T mask = shl<T>(~shl<T>(-1, length), start);
  return (into & ~mask) | (shl(field, start) & mask);
}

// A nibble's top bit asks for the sign of the byte.
inline U32 permute(U32 low, U32 high, U32 selector) {
  const U32 bytes = __byte_perm(low, high, selector);
  const U32 wanted = (selector >> 3 & 1) | (selector << 1 & 0x100) |
                     (selector << 5 & 0x10000) | (selector << 9 & 0x1000000);
  return (bytes & ~(wanted * 255)) | (bytes >> 7 & wanted) * 255;
}
// The four selectors of each of `prmt`'s modes.
enum Selectors : U64 {
  f4e = 0x6543'5432'4321'3210,
  b4e = 0x0123'7012'6701'5670,
  rc8 = 0x3333'2222'1111'0000,
  ecl = 0x3333'3222'3211'3210,
  ecr = 0x3210'2210'1110'0000,
  rc16 = 0x3232'1010'3232'1010,
};
inline U32 selector(Selectors all, U32 which) {
  return all >> 16 * (which & 3) & 0xFFFF;
}

// ---- Several integers in one word ----

// Part `at` of `kParts`, which is signed if T is.
template <typename T, int kParts>
int part_of(U32 word, int at) {
  return extract<T>(word, 32 / kParts * at, 32 / kParts);
}
template <typename Left, typename Right, int kParts>
U32 dot(U32 a, U32 bytes) {
  U32 sum = 0;
  for (int at = 0; at < kParts; ++at) {
    sum += part_of<Left, kParts>(a, at) * part_of<Right, 4>(bytes, at);
  }
  return sum;
}

// With `add`, the sum of the results and `sum`. Otherwise the results.
template <
    typename Result, typename Left, typename Right, int kParts, Modes kModes,
    typename Operation>
U32 for_each_part(U32 a, U32 b, U32 sum, Operation operation) {
  using Bits = std::conditional_t<kParts == 4, U8, U16>;
  using Part = std::conditional_t<
      std::is_signed_v<Result>, std::make_signed_t<Bits>, Bits>;
  U32 results = 0;
  for (int at = 0; at < kParts; ++at) {
    const int result =
        operation(part_of<Left, kParts>(a, at), part_of<Right, kParts>(b, at));
    sum += result;
    results |= at_bit(
        32 / kParts * at,
        kModes & is::sat_ ? clamped<Part>(result) : Part(result));
  }
  return kModes & is::add_ ? sum : results;
}

#define UNCUDA_PARTS(name, parts, result)                                 \
  template <typename Result, typename Left, typename Right, Modes kModes> \
  U32 name##parts(U32 x, U32 y, U32 sum = 0) {                            \
    return for_each_part<Result, Left, Right, parts, kModes>(             \
        x, y, sum, [](int a, int b) { return result; });                  \
  }
#define UNCUDA_VIDEO(name, result) \
  UNCUDA_PARTS(name, 2, result)    \
  UNCUDA_PARTS(name, 4, result)    \
  template <Modes>                 \
  S64 name(S64 a, S64 b) {         \
    return result;                 \
  }
UNCUDA_VIDEO(vadd, a + b)
UNCUDA_VIDEO(vsub, a - b)
UNCUDA_VIDEO(vabsdiff, a < b ? b - a : a - b)
UNCUDA_VIDEO(vmin, a < b ? a : b)
UNCUDA_VIDEO(vmax, a > b ? a : b)
UNCUDA_VIDEO(vavrg, (a + b + (a + b >= 0)) >> 1)
#undef UNCUDA_VIDEO
#undef UNCUDA_PARTS

template <Modes kModes>
U32 shift_count(U32 count) {
  return kModes & is::wrap_ ? count & 31 : count < 32 ? count : 32;
}
template <Modes kModes>
S64 vshl(S64 value, U32 count) {
  return shl(value, shift_count<kModes>(count));
}
template <Modes kModes>
S64 vshr(S64 value, U32 count) {
  return value >> shift_count<kModes>(count);
}

// To `kBits` bits, which are signed if Target is.
template <typename Target, Modes kModes, int kBits = 32>
S64 saturate(S64 value) {
  constexpr S64 kLeast = std::is_signed_v<Target> ? -(1LL << (kBits - 1)) : 0;
  constexpr S64 kMost = kLeast + (1LL << kBits) - 1;
  return kModes & is::sat_ ? vmin<0>(vmax<0>(value, kLeast), kMost) : value;
}
template <typename Target, Modes kModes, int kFrom, int kBits>
U32 merge(S64 value, U32 into) {
  return insert(
      U32(saturate<Target, kModes, kBits>(value)), into, kFrom, kBits);
}

// The result is signed if a factor is.
template <Modes kModes, typename Left, typename Right>
U32 vmad(Left a, Right b, U32 c) {
  constexpr bool kIsSigned = std::is_signed_v<Left> || std::is_signed_v<Right>;
  using Result = std::conditional_t<kIsSigned, int, U32>;
  using Wide = std::conditional_t<kIsSigned, S64, U64>;
  const Wide sum = Wide(a) * b + Result(c) + (kModes & is::po_ ? 1 : 0);
  const Wide scaled = sum >> (kModes & is::shr7_    ? 7
                              : kModes & is::shr15_ ? 15
                                                    : 0);
  return kModes & is::sat_ ? clamped<Result>(scaled) : Result(scaled);
}

}  // namespace uncuda::ptx
