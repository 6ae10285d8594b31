// A part of curand_kernel.h that programs include by name.
#pragma once

#include "curand_kernel.h"
