// cuRAND's device interface, which the host may call too.
#ifndef CURAND_KERNEL_H_
#define CURAND_KERNEL_H_

#include <math.h>

#include <type_traits>

#include "curand.h"

UNCUDA_BEGIN_BOTH_SIDES
#include "parts/curand/distributions.h"
#include "parts/curand/generators.h"
UNCUDA_END_BOTH_SIDES

#endif
