// The less common intrinsics: directed rounding, packed integers, special functions and fp8.
// flags: -arch=compute_90
// ways: loops no-clang
#include <cuda_fp8.h>
#include <math_constants.h>

#include "expect.cuh"

__device__ bool near(double value, double wanted) {
  return fabs(value - wanted) <= 1e-13 * fabs(wanted);
}

__global__ void directed(int* failed, float one) {
  const float above = nextafterf(one, 2), below = nextafterf(one, 0);
  CHECK(__fadd_ru(one, 1e-20F) == above && __fadd_rd(one, 1e-20F) == one);
  CHECK(__fsub_rz(one, 1e-20F) == below && signbit(__fsub_rd(one, one)));
  CHECK(__fmul_ru(above, above) == nextafterf(__fmul_rd(above, above), 2));
  CHECK(__fmul_rz(1e30F * one, 1e30F) == CUDART_MAX_NORMAL_F);
  CHECK(__dmul_ru(1e-300 * one, 1e-300) == CUDART_MIN_DENORM);
  CHECK(__ddiv_rd(-one, 3) == -__drcp_ru(3 * one) && __drcp_rd(3 * one) < __drcp_ru(3 * one));
  CHECK(__fsqrt_rd(2 * one) < __fsqrt_ru(2 * one) && __fsqrt_ru(4 * one) == 2);
  CHECK(__fmaf_rd(above, below, -one) < 0x1p-24F && __fma_ru(one, one, 1e-300) > 1);
  CHECK(__int2float_ru(0x1000001) == 0x1000002 && __int2float_rz(-0x1000001) == -0x1000000);
  CHECK(__ll2float_ru((1LL << 60) + 1) > 0x1p60F && __ll2double_rd(-(1LL << 60) - 1) < -0x1p60);
  CHECK(__double2float_rd(0.1) < 0.1 && __double2float_ru(0.1) > 0.1);
  // The mode is back to nearest.
  CHECK(one + 1e-20F == one && one - 1e-20F == one);
}

__global__ void packed(int* failed, float) {
  CHECK(__vadd4(0x01FF7F80, 0x010101FF) == 0x0200807F);
  CHECK(__vaddss4(0x01FF7F80, 0x010101FF) == 0x02007F80);
  CHECK(__vaddus4(0x01FF7F80, 0x010101FF) == 0x02FF80FF);
  CHECK(__vsubus2(0x00010005, 0x00020002) == 0x00000003);
  CHECK(__vabs2(0x8000FFFF) == 0x80000001 && __vabsss2(0x8000FFFF) == 0x7FFF0001);
  CHECK(__vnegss4(0x80017F00) == 0x7FFF8100);
  CHECK(__vavgu4(0xFF01, 0xFF02) == 0xFF02 && __vhaddu4(0xFF01, 0xFF02) == 0xFF01);
  CHECK(__vcmplts4(0xFF01, 0x0100) == 0xFF00 && __vsetltu4(0xFF01, 0x0102) == 0x0001);
  CHECK(__vsadu4(0xFF01, 0x0103) == 256 && __vsads4(0xFF01, 0x0103) == 4);
  CHECK(__vimax3_s16x2(0xFFFF0001, 0xFFFE0007, 0xFFFD0003) == 0xFFFF0007);
  CHECK(__viaddmin_s32_relu(-5, 2, 9) == 0 && __viaddmax_u32(5, 2, 6) == 7);
  bool high = false, low = false;
  CHECK(__vibmax_s16x2(0x00020001, 0x00020003, &high, &low) == 0x00020003 && high && !low);
  CHECK(__dp2a_hi(0x0002FFFF, 0x04030000, 10) == 15 && __hadd(0x7FFFFFFF, 1) == 0x40000000);
  CHECK(__fns(0b101100, 0, 2) == 3 && __funnelshift_rc(1, 2, 40) == 2);
}

// The values are SciPy's.
__global__ void special(int* failed, float one) {
  CHECK(near(erfcx(2.0 * one), 0.2553956763105058) && near(erfcx(100.0), 0.005641613782989433));
  CHECK(near(erfcinv(1e-300), 26.209469960516124) && near(erfcinv(0.4), 0.5951160814499948));
  CHECK(near(normcdfinv(0.975), 1.959963984540054) && isinf(normcdfinvf(0)));
  CHECK(near(cyl_bessel_i0(30.0), 781672297823.9775) && near(cyl_bessel_i1(-2.0), -1.5906368546373295));
  const float sides[] = {1, 2, 2, 4};
  CHECK(norm4df(1, 2, 2, 4) == 5 && normf(4, sides) == 5 && rnormf(1, sides) == 1);
}

__global__ void eight_bits(int* failed, float one) {
  for (int bits = 0; bits < 256; ++bits) {
    __nv_fp8_e4m3 fine;
    __nv_fp8_e5m2 coarse;
    fine.__x = coarse.__x = bits;
    CHECK((bits & 0x7F) == 0x7F || __nv_fp8_e4m3(float(fine)).__x == bits);
    CHECK((bits & 0x7F) >= 0x7C || __nv_fp8_e5m2(float(coarse)).__x == bits);
  }
  const float4 back(__nv_fp8x4_e4m3(make_float4(17, 19, -1e9F, 0x1.8p-10F * one)));
  CHECK(back.x == 16 && back.y == 20 && back.z == -448 && back.w == 0x1p-9F);
  CHECK(__nv_cvt_float2_to_fp8x2(make_float2(1, 1e9F), __NV_NOSAT, __NV_E5M2) == 0x7C3C);
  CHECK(int(__nv_fp8_e4m3(-2.75F)) == -2);
}

int main() {
  int* failed = managed<int>();
  for (auto kernel : {directed, packed, special, eight_bits}) {
    kernel<<<1, 1>>>(failed, 1);
    EXPECT_OK(cudaDeviceSynchronize());
    std::printf("the failed line is %d\n", *failed);
    EXPECT(*failed == 0);
  }
  return passed();
}
