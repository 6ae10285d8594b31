// What every .cu file sees without including anything.
#pragma once

#include "cuda_runtime_api.h"
#include "vector_types.h"

#ifdef __CUDACC__
#include <assert.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <uncuda/kernels/grid.h>

#include "device_atomic_functions.h"
#include "device_functions.h"
#include "math_functions.h"
#include "parts/barriers.h"
#endif
