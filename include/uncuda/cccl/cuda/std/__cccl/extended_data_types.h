// CCCL 3 takes it that CUDA 12.8 has `__nv_fp8_e8m0`, which cuda_fp8.h here
// lacks.
#pragma once

#include_next <cuda/std/__cccl/extended_data_types.h>

#ifdef _CCCL_HAS_NVFP8_E8M0
#undef _CCCL_HAS_NVFP8_E8M0
#define _CCCL_HAS_NVFP8_E8M0() 0
#endif
