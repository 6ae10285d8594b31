// cuBLASLt.
#pragma once

#include <stdio.h>

#include "cublas_api.h"
#include "parts/cublas/lt_functions.h"
