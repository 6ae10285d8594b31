#pragma once

#include <c10/cuda/CUDAException.h>

// A failed assertion says where it was, with no registry of launches.
#define CUDA_KERNEL_ASSERT2(condition) CUDA_KERNEL_ASSERT(condition)
