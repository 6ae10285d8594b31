// Only the C interface. For C++, <cuda/pipeline> has taken its place.
#pragma once

#include "cuda_pipeline_primitives.h"
