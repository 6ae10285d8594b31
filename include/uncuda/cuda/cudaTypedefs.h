// One of CUDA's names for part of cuda.h.
#pragma once

#include "cuda.h"
