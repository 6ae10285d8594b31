// One of CUDA's names for part of cuda_runtime_api.h.
#pragma once

#include "cuda_runtime_api.h"
