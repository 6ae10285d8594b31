// CUDA's runtime calls. All memory is the host's, and all work has ended when
// its call returns. They have C++ linkage, so as not to be mistaken for those
// of a real libcudart in the same process.
#pragma once
// Programs test for it.
#define __CUDA_RUNTIME_API_H__

#include "driver_types.h"
#include "parts/devices.h"
#include "parts/errors.h"
#include "parts/functions.h"
#include "parts/memory.h"
#include "parts/streams.h"
