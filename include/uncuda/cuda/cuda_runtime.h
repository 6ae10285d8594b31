// What every .cu file sees without including anything.
#pragma once
// Programs test for it.
#define __CUDA_RUNTIME_H__

#ifdef __CUDACC__
#include "parts/c_library.h"

// The standard headers that these include must be in c_library.h too.
UNCUDA_BEGIN_BOTH_SIDES
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/runtime_state.h>

#include "device_atomic_functions.h"
#include "device_functions.h"
#include "math_functions.h"
#include "parts/barriers.h"
#include "parts/ptx/matrices.h"
#include "parts/ptx/memory.h"
#include "parts/simd.h"
UNCUDA_END_BOTH_SIDES

#include <assert.h>
#include <limits.h>

#include <memory>
#ifndef __CUDA__
#include <uncuda/kernels/grid.h>
#endif
#endif

#include "channel_descriptor.h"
#include "cuda_runtime_api.h"
#include "driver_functions.h"
#include "library_types.h"

#ifdef __CUDACC__
UNCUDA_BEGIN_BOTH_SIDES
#include "surface_indirect_functions.h"
#include "texture_indirect_functions.h"
UNCUDA_END_BOTH_SIDES
#endif
