// One of CUDA's names for part of vector_types.h.
#pragma once

#include "vector_types.h"
