// One of CUDA's names for part of nvToolsExt.h.
#pragma once

#include "nvToolsExt.h"
