// What a translated Triton kernel calls to run. Whatever moves or multiplies
// whole tiles is here, compiled once, so that each kernel has little to
// compile. It compiles as C++17.
#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): it is read sooner.

#include <uncuda/checks/sites.h>

namespace uncuda::tiles {

using I8 = int8_t;
using I16 = int16_t;
using I32 = int32_t;
using I64 = int64_t;
using U8 = uint8_t;
using U16 = uint16_t;
using U32 = uint32_t;
using U64 = uint64_t;
using F32 = float;
using F64 = double;

// Place `i` adds `i * stride + offsets[i]` bytes to an address. Those from
// `begin` up to `end` are accessed.
struct Axis {
  I64 size;
  I64 stride;
  const I64* offsets;
  I64 begin;
  I64 end;
};

// Where the elements of a tile are in memory. Any `offsets` or `mask` may be
// null. These two have an entry for each element.
struct Access {
  I64 address;
  I64 element_bytes;
  I64 rank;
  Axis* axes;
  const I64* offsets;
  const U8* mask;
};

// At place `i` of an axis it is `base + i * step`, as a signed number of
// `bits`.
struct Line {
  I64 base, step, bits;
};

// Leaves the places of an axis at which `low` is below `high`, or also equal to
// it. If one wraps round, `spare` becomes the mask, so it must have that size.
void keep_in_order(
    Access& access, I64 axis, Line low, Line high, bool may_be_equal,
    U8* spare);

// A tile is dense, with its last axis innermost. An element that is not
// accessed gets the low bytes of `other`, or else keeps its value.
void load_tile(const Access& access, void* tile, bool has_other, U64 other);
void store_tile(const Access& access, const void* tile);

// A watched kernel calls these before each access, with the number of its site.
// `tile` and `value` are what is to be stored, or null.
void watch_tile(const Access& access, const void* tile, U32 site);
void watch_element(I64 address, I64 bytes, const void* value, U32 site);

// result = a b + c, for each of `count` matrices. A null `c` is zero.
struct Product {
  I64 count, rows, columns, depth;
};
void multiply(Product, const F32* a, const F32* b, const F32* c, F32* result);
void multiply(Product, const F64* a, const F64* b, const F64* c, F64* result);
void multiply(Product, const I32* a, const I32* b, const I32* c, I32* result);

// One line of `tl.device_print`. `format` is printf's for the value, and
// `shape` ends with 0.
void print_element(
    const char* prefix, const I64* shape, I64 at, const char* format, ...);
void print_prefix(const char* prefix);

// For each turn of a loop that waits for another program instance.
void spin();
// False once the time is up. A negative one never is.
bool poll(I64 address, I64 bytes, U64 expected, I64 timeout_ns);

struct Kernel {
  const char* name;
  // Each argument has 8 bytes. `ids` has the three of the program instance, and
  // then the grid's sizes.
  void (*run)(const I64* arguments, const I32* ids, char* scratch);
  I64 scratch_bytes;
  bool spins;
  // None unless it is watched.
  checks::Sites sites;
};

// Returns null, or what went wrong, which is valid until the thread's next
// call.
extern "C" const char* uncuda_launch_tiles(
    const Kernel* kernel, const I64* arguments, U32 x, U32 y, U32 z);

}  // namespace uncuda::tiles
