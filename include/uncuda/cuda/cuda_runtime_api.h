// CUDA's runtime calls, for C and C++. All memory is the host's, and all work
// has ended when its call returns, unless a graph captures it.
#pragma once
// Programs test for it.
#define __CUDA_RUNTIME_API_H__

#include "driver_types.h"
#include "parts/arrays.h"
#include "parts/cooperation.h"
#include "parts/copies.h"
#include "parts/devices.h"
#include "parts/errors.h"
#include "parts/functions.h"
#include "parts/graph_nodes.h"
#include "parts/graphs.h"
#include "parts/memory.h"
#include "parts/pools.h"
#include "parts/streams.h"
#include "parts/textures.h"
