// One of CUDA's names for nvtx3/nvToolsExt.h.
#pragma once

#include "nvtx3/nvToolsExt.h"
