// The runtime's types and constants, with CUDA's numbers. It compiles as C.
// Programs test for the guard's name.
#ifndef __DRIVER_TYPES_H__
#define __DRIVER_TYPES_H__

#include <limits.h>

#include "parts/array_types.h"
#include "parts/device_types.h"
#include "parts/error_codes.h"
#include "parts/flags.h"
#include "parts/graph_types.h"
#include "parts/launch_types.h"
#include "parts/memory_types.h"

#ifdef __cplusplus
#include "vector_types.h"
#endif

#endif
