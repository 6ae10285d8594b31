// Programs include this out of habit. The driver API itself is not provided.
#pragma once

#include <stdint.h>
#include <stdlib.h>

#define CUDA_VERSION 12080
