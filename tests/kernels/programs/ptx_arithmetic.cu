// Inline PTX for one thread. The expected values are worked out from the ISA's text.
// flags: -arch=compute_90
// ways: loops no-clang
#include <cuda_fp16.h>

#include "expect.cuh"

using U16 = unsigned short;
using U32 = unsigned;
using U64 = unsigned long long;

struct Result {
  int line;
  U64 got, wanted;
};
struct Results {
  int count;
  Result all[300];
};

// The result is %0, and the inputs follow.
#define GIVES(T, letter, wanted, text, ...)                           \
  {                                                                   \
    T got;                                                            \
    asm(text : letter(got) : __VA_ARGS__);                            \
    out->all[out->count++] = {__LINE__, got, static_cast<T>(wanted)}; \
  }
#define H(...) GIVES(U16, "=h", __VA_ARGS__)
#define R(...) GIVES(U32, "=r", __VA_ARGS__)
#define L(...) GIVES(U64, "=l", __VA_ARGS__)
#define IS(wanted, value) out->all[out->count++] = {__LINE__, U64(value), U64(wanted)};

__device__ void integers(Results* out) {
  R(0x80000000, "add.s32 %0, %1, 1;", "r"(0x7FFFFFFF))
  R(0x7FFFFFFF, "add.sat.s32 %0, %1, 1;", "r"(0x7FFFFFFF))
  R(0x80000000, "sub.sat.s32 %0, %1, 5;", "r"(0x80000001))
  R(0x00010000, "add.u16x2 %0, %1, %2;", "r"(0x0000FFFF), "r"(0x00010001))
  H(0x0001, "mul.lo.u16 %0, %1, %1;", "h"(U16(0xFFFF)))
  R(-1, "mul.hi.s32 %0, %1, 2;", "r"(-3))
  R(1, "mul.hi.u32 %0, %1, 2;", "r"(-3))
  L(-6, "mul.wide.s32 %0, %1, 2;", "r"(-3))
  L(0x1FFFFFFFF, "mad.wide.u32 %0, %1, 2, %2;", "r"(-3), "l"(5ULL))
  L(0xFFFFFFFFFFFFFFFE, "mul.hi.u64 %0, %1, %1;", "l"(~0ULL))
  R(-2, "mul24.lo.s32 %0, %1, 2;", "r"(0x01FFFFFF))
  R(0x1FF, "mul24.hi.u32 %0, %1, 2;", "r"(0x01FFFFFF))
  R(17, "sad.s32 %0, %1, 4, 10;", "r"(-3))
  R(-2, "div.s32 %0, %1, 3;", "r"(-7))
  R(-1, "rem.s32 %0, %1, 3;", "r"(-7))
  R(7, "abs.s32 %0, %1;", "r"(-7))
  R(3, "min.u32 %0, %1, 3;", "r"(-7))
  R(0, "min.relu.s32 %0, %1, 3;", "r"(-7))
  R(100 - 2 + 6, "dp4a.s32.u32 %0, %1, %2, 100;", "r"(0x000002FF), "r"(0x00000302))
  R(-3 + 8, "dp2a.hi.s32.s32 %0, %1, %2, 0;", "r"(0x0002FFFF), "r"(0x04030000))
  R(10 + 255 + 2, "vabsdiff4.u32.u32.u32.add %0, %1, %2, %3;", "r"(0x01FF), "r"(0x0300), "r"(10))
  R(0x7FFF0003, "vadd2.s32.s32.s32.sat %0, %1, %2, %1;", "r"(0x7FFF0001), "r"(0x00010002))
  R(14, "vshr.u32.u32.u32.clamp.add %0, %1, %2, %3;", "r"(16), "r"(2), "r"(10))
  R(-2 - 3, "vsub.s32.s32.u32 %0, %1.h1, %2.b1;", "r"(0xFFFE0007), "r"(0x0300))
  R(0x11FF3344, "vadd.u32.s32.s32.sat %0.b2, %1, %1, %2;", "r"(200), "r"(0x11223344))
  R(0x80003344, "vsub.s32.s32.s32.sat %0.h1, %1, %2, %2;", "r"(0), "r"(0x11223344))
  R(0, "vadd.u32.s32.s32.sat.min %0, %1, %1, %2;", "r"(-4), "r"(9))
  R(-7, "vmin.s32.s32.s32.min %0, %1, %1, %2;", "r"(3), "r"(-7))
  R(255 * 2 + 5, "vmad.u32.u32.u32 %0, %1.b0, %1.b3, %2;", "r"(0x020000FF), "r"(5))
  R(-2, "vmad.s32.s32.u32.po.shr7 %0, %1.b0, %1.b0, %2;", "r"(0xFF), "r"(-2))
  R(~0U, "vmad.u32.u32.u32.sat %0, %1, %1, %1;", "r"(0x10000))
}

__device__ U32 add_with_carry_out(U32 a, U32 b) {
  asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

__device__ void carries(Results* out) {
  L(0x100000000, "{ .reg .u32 a, b; mov.b64 {a, b}, %1; add.cc.u32 a, a, 1; addc.u32 b, b, 0;"
                 "mov.b64 %0, {a, b}; }", "l"(0xFFFFFFFFULL))
  R(6, "sub.cc.u32 %0, %1, 2; subc.u32 %0, 9, 2;", "r"(1))
  R(0xFFFFFFFF, "{.reg .u32 t; mad.lo.cc.u32 t, %1, %1, %1; madc.hi.u32 %0, %1, %1, 0;}", "r"(~0U))
  IS(1, add_with_carry_out(~0U, 2))
  U32 high;
  asm volatile("addc.u32 %0, 0, 0;" : "=r"(high));
  IS(1, high)
}

__device__ void bits(Results* out) {
  R(0x1E, "lop3.b32 %0, %1, %2, %3, %4;", "r"(0xF0), "r"(0xCC), "r"(0xAA), "n"(0xF0 ^ (0xCC | 0xAA)))
  R(0x35, "and.b32 %0, %1, 0x3C; or.b32 %0, %0, 5; xor.b32 %0, %0, 0;", "r"(0xF0))
  R(0xFFFFFF0F, "not.b32 %0, %1;", "r"(0xF0))
  R(0, "shl.b32 %0, %1, 32;", "r"(1))
  R(-1, "shr.s32 %0, %1, 40;", "r"(-8))
  R(0x23456789, "shf.l.wrap.b32 %0, %1, %2, 36;", "r"(0x9ABCDEF0), "r"(0x12345678))
  R(0x12345678, "shf.r.clamp.b32 %0, %1, %2, 36;", "r"(0x9ABCDEF0), "r"(0x12345678))
  R(33, "popc.b64 %0, %1;", "l"(0x1FFFFFFFFULL))
  R(32, "clz.b32 %0, %1;", "r"(0))
  R(0xC0000000, "brev.b32 %0, %1;", "r"(3))
  R(2, "bfind.s32 %0, %1;", "r"(-6))
  R(-1, "bfind.u32 %0, %1;", "r"(0))
  R(29, "bfind.shiftamt.u32 %0, %1;", "r"(5))
  R(3, "fns.b32 %0, %1, 3, 1;", "r"(0xAAAAAAAA))
  R(1, "fns.b32 %0, %1, 2, -1;", "r"(0xAAAAAAAA))
  R(0xBC, "bfe.u32 %0, %1, 4, 8;", "r"(0xABCD))
  R(-0x44, "bfe.s32 %0, %1, 4, 8;", "r"(0xABCD))
  R(-8, "bfe.s32 %0, %1, 28, 8;", "r"(0x80000000))
  R(0, "bfe.s32 %0, %1, 4, 0;", "r"(-1))
  L(0xFF12FFFFFFFF, "bfi.b64 %0, %1, %2, 32, 8;", "l"(0x312ULL), "l"(0xFFFFFFFFFFFFULL))
  R(0x70, "bmsk.wrap.b32 %0, %1, 3;", "r"(4))
  R(-1, "szext.wrap.s32 %0, %1, 4;", "r"(15))
  R(0xFF008877, "prmt.b32 %0, %1, %2, 0xF876;", "r"(0x44332211), "r"(0x88776655))
  R(0x55443322, "prmt.b32.f4e %0, %1, %2, 1;", "r"(0x44332211), "r"(0x88776655))
  R(0x66778811, "prmt.b32.b4e %0, %1, %2, 0;", "r"(0x44332211), "r"(0x88776655))
  R(1, "cnot.b32 %0, %1;", "r"(0))
}

__device__ void floats(Results* out) {
  R(0x3F800001, "add.rp.f32 %0, %1, 1e-20;", "r"(0x3F800000))
  R(0x3F7FFFFF, "sub.rz.f32 %0, %1, 0f00000001;", "r"(0x3F800000))
  R(0x3EAAAAAA, "div.rm.f32 %0, 1.0, %1;", "f"(3.0F))
  L(0x3FF6A09E667F3BCC, "sqrt.rm.f64 %0, %1;", "d"(2.0))
  R(0x3F800000, "fma.rn.sat.f32 %0, %1, %1, %1;", "f"(3.0F))
  R(0x80000000, "mul.ftz.f32 %0, %1, 0f7E800000;", "r"(0x80000001))
  R(0x41000000, "ex2.approx.ftz.f32 %0, %1;", "f"(3.0F))
  R(0x40400000, "lg2.approx.f32 %0, %1;", "f"(8.0F))
  R(0x3E800000, "rcp.approx.ftz.f32 %0, %1;", "f"(4.0F))
  R(0x3F000000, "rsqrt.approx.f32 %0, %1;", "f"(4.0F))
  R(0xBF800000, "tanh.approx.f32 %0, %1;", "f"(-40.0F))
  R(0x40000000, "max.f32 %0, 0f7FFFFFFF, %1;", "f"(2.0F))
  R(0x80000000, "min.f32 %0, %1, 0f80000000;", "f"(0.0F))
  R(1, "{.reg .pred p; .reg .f32 t; max.NaN.f32 t, %1, 0f7FFFFFFF; testp.notanumber.f32 p, t;"
       "selp.u32 %0, 1, 0, p;}", "f"(2.0F))
  R(0xC0400000, "copysign.f32 %0, %1, %2;", "f"(-1.0F), "f"(3.0F))
  // (1, 2) * (2, 3) + (1, 2), and 2 to the power of (1, 2).
  R(0x48004200, "fma.rn.f16x2 %0, %1, %2, %1;", "r"(0x40003C00), "r"(0x42004000))
  R(0x44004000, "ex2.approx.f16x2 %0, %1;", "r"(0x40003C00))
  R(0x40000000, "fma.rn.relu.bf16x2 %0, %1, %2, %2;", "r"(0x3F80C040), "r"(0x3F803F80))
  R(0x00003C00, "set.lt.f16x2.f16x2 %0, %1, %2;", "r"(0x44003C00), "r"(0x42004000))
  R(0xFFFF0000, "set.gt.u32.f16x2 %0, %1, %2;", "r"(0x44003C00), "r"(0x42004000))
  R(-1, "set.neu.u32.f32 %0, %1, %1;", "r"(0x7FFFFFFF))
  R(0, "set.ne.u32.f32 %0, %1, %1;", "r"(0x7FFFFFFF))
  R(9, "slct.s32.f32 %0, 8, 9, %1;", "f"(-1.0F))
}

__device__ void conversions(Results* out) {
  R(2, "cvt.rni.s32.f32 %0, %1;", "f"(2.5F))
  R(-3, "cvt.rmi.s32.f32 %0, %1;", "f"(-2.5F))
  R(255, "cvt.rni.sat.u8.f32 %0, %1;", "f"(300.0F))
  R(-128, "cvt.sat.s8.s32 %0, %1;", "r"(-300))
  R(-1, "cvt.s32.s8 %0, %1;", "r"(0x1FF))
  R(0x40400000, "cvt.rpi.f32.f32 %0, %1;", "f"(2.5F))
  R(0x4F7FFFFF, "cvt.rz.f32.u32 %0, %1;", "r"(~0U))
  L(0x43EFFFFFFFFFFFFF, "cvt.rm.f64.u64 %0, %1;", "l"(~0ULL))
  R(0x3EAAAAAA, "cvt.rz.f32.f64 %0, %1;", "d"(1.0 / 3))
  H(0x3555, "cvt.rn.f16.f32 %0, %1;", "f"(1.0F / 3))
  H(0x3556, "cvt.rp.f16.f32 %0, %1;", "f"(1.0F / 3))
  H(0x7BFF, "cvt.rn.satfinite.f16.f32 %0, %1;", "f"(1e9F))
  H(0x3EAB, "cvt.rn.bf16.f32 %0, %1;", "f"(1.0F / 3))
  R(0x3C004000, "cvt.rn.f16x2.f32 %0, %1, %2;", "f"(1.0F), "f"(2.0F))
  R(0x33800000, "cvt.ftz.f32.f16 %0, %1;", "h"(U16(1)))
  R(0x3F802000, "cvt.rna.tf32.f32 %0, %1;", "r"(0x3F801000))
  H(0x387E, "cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;", "f"(1.0F), "f"(1e4F))
  R(0x3C005F00, "cvt.rn.f16x2.e4m3x2 %0, %1;", "h"(U16(0x387E)))
  R(0x1234FF00, "cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;", "r"(300), "r"(-5), "r"(0x1234))
  H(0x1234, "{.reg .b16 low; mov.b32 {low, %0}, %1;}", "r"(0x12345678))
}

template <int kSteps>
__device__ U32 sum_by_loop() {
  U32 sum = 0;
  asm(R"({
    .reg .pred %%more;  // A comment; with a semicolon.
    .reg .u32 r<2>;
    mov.u32 r1, %1;
  AGAIN%=:
    add.u32 %0, %0, r1;
    sub.u32 r1, r1, 1;
    setp.gt.u32 %%more, r1, 0;
    @%%more bra.uni AGAIN%=;
  })" : "+r"(sum) : "n"(kSteps));
  return sum;
}

__device__ void spellings(Results* out) {
  IS(10, sum_by_loop<4>())
  IS(15, sum_by_loop<5>())
  R(7, "{ .reg .pred p, q; setp.lt.and.s32 p|q, %1, 0, 1; @!p mov.u32 %0, 6; @q add.u32 %0, %0, 1; }", "r"(3))
  R(3, "{ .reg .u32 t; mov.u32 t, 1; { .reg .u32 t; mov.u32 t, 2; mov.u32 %0, t; } add.u32 %0, %0, t; }", "r"(0))
  R(-21, "mad.lo.s32 %0, %1, -2, -(1 << 4) + 1;", "r"(3))
  U32 kept[2] = {5, 5};
  int at = 0;
  asm volatile("{ .reg .pred lasts; setp.eq.u32 lasts, %0, 1;" ::"r"(1));
  __asm__ __volatile__("@lasts mov.u32 %0, 6;" : "+r"(kept[at++]));
  asm volatile("}");
  IS(0x050601, kept[1] << 16 | kept[0] << 8 | at)
  __half2 pair = __floats2half2_rn(1, 2);
  if (at == 1)
    asm("neg.f16x2 %0, %0;" : "+r"(reinterpret_cast<U32&>(pair)));
  else
    at = 2;
  float fenced = __high2float(pair);
  asm volatile("" : "+f"(fenced)::"memory");
  asm volatile("// A marker.");
  IS(2, -fenced)
}

// Neither is emitted.
template <typename T>
__device__ void never_instantiated() {
  asm volatile("wgmma.fence.sync.aligned;");
}
inline __device__ void never_called() {
  asm volatile("barrier.cluster.arrive;");
}

__global__ void run_all(Results* out) {
  integers(out);
  carries(out);
  bits(out);
  floats(out);
  conversions(out);
  spellings(out);
}

int main() {
  auto* results = managed<Results>();
  run_all<<<1, 1>>>(results);
  EXPECT_OK(cudaDeviceSynchronize());
  int wrong = 0;
  for (int at = 0; at < results->count; ++at) {
    if (const auto [line, got, wanted] = results->all[at]; got != wanted) {
      std::printf("line %d gives %llx, not %llx\n", line, got, wanted);
      ++wrong;
    }
  }
  EXPECT(results->count > 100 && wrong == 0);
  // The host's own assembly is left alone.
  asm volatile("nop; nop;" ::: "memory");
  return passed();
}
