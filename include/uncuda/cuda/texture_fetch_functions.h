// An older name for a part of cuda_runtime.h.
#pragma once

#include "cuda_runtime.h"
