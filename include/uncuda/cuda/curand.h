// cuRAND's host interface. Its symbols are named apart from those of a real
// libcurand in the same process.
#ifndef CURAND_H_
#define CURAND_H_

#include "cuda_runtime.h"

#define CURANDAPI
#define CURAND_VER_MAJOR 10
#define CURAND_VER_MINOR 3
#define CURAND_VER_PATCH 9
#define CURAND_VERSION \
  (CURAND_VER_MAJOR * 1000 + CURAND_VER_MINOR * 100 + CURAND_VER_PATCH)

typedef enum curandStatus {
  CURAND_STATUS_SUCCESS = 0,
  CURAND_STATUS_VERSION_MISMATCH = 100,
  CURAND_STATUS_NOT_INITIALIZED = 101,
  CURAND_STATUS_ALLOCATION_FAILED = 102,
  CURAND_STATUS_TYPE_ERROR = 103,
  CURAND_STATUS_OUT_OF_RANGE = 104,
  CURAND_STATUS_LENGTH_NOT_MULTIPLE = 105,
  CURAND_STATUS_DOUBLE_PRECISION_REQUIRED = 106,
  CURAND_STATUS_LAUNCH_FAILURE = 201,
  CURAND_STATUS_PREEXISTING_FAILURE = 202,
  CURAND_STATUS_INITIALIZATION_FAILED = 203,
  CURAND_STATUS_ARCH_MISMATCH = 204,
  CURAND_STATUS_INTERNAL_ERROR = 999,
} curandStatus_t;

typedef enum curandRngType {
  CURAND_RNG_TEST = 0,
  CURAND_RNG_PSEUDO_DEFAULT = 100,
  CURAND_RNG_PSEUDO_XORWOW = 101,
  CURAND_RNG_PSEUDO_MRG32K3A = 121,
  CURAND_RNG_PSEUDO_MTGP32 = 141,
  CURAND_RNG_PSEUDO_MT19937 = 142,
  CURAND_RNG_PSEUDO_PHILOX4_32_10 = 161,
  CURAND_RNG_QUASI_DEFAULT = 200,
  CURAND_RNG_QUASI_SOBOL32 = 201,
  CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 = 202,
  CURAND_RNG_QUASI_SOBOL64 = 203,
  CURAND_RNG_QUASI_SCRAMBLED_SOBOL64 = 204,
} curandRngType_t;

typedef enum curandOrdering {
  CURAND_ORDERING_PSEUDO_BEST = 100,
  CURAND_ORDERING_PSEUDO_DEFAULT = 101,
  CURAND_ORDERING_PSEUDO_SEEDED = 102,
  CURAND_ORDERING_PSEUDO_LEGACY = 103,
  CURAND_ORDERING_PSEUDO_DYNAMIC = 104,
  CURAND_ORDERING_QUASI_DEFAULT = 201,
} curandOrdering_t;

typedef enum curandDirectionVectorSet {
  CURAND_DIRECTION_VECTORS_32_JOEKUO6 = 101,
  CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6 = 102,
  CURAND_DIRECTION_VECTORS_64_JOEKUO6 = 103,
  CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6 = 104,
} curandDirectionVectorSet_t;

typedef unsigned curandDirectionVectors32_t[32];
typedef unsigned long long curandDirectionVectors64_t[64];
typedef struct curandGenerator_st* curandGenerator_t;
typedef struct curandDiscreteDistribution_st {
  double lambda;
}* curandDiscreteDistribution_t;

#ifdef __cplusplus
extern "C" {
#endif
#define UNCUDA_CURAND(name, ...) \
  curandStatus_t name(__VA_ARGS__) UNCUDA_SYMBOL(#name);

UNCUDA_CURAND(curandCreateGenerator, curandGenerator_t*, curandRngType_t)
UNCUDA_CURAND(curandCreateGeneratorHost, curandGenerator_t*, curandRngType_t)
UNCUDA_CURAND(curandDestroyGenerator, curandGenerator_t)
UNCUDA_CURAND(curandGetVersion, int*)
UNCUDA_CURAND(curandGetProperty, libraryPropertyType, int*)
UNCUDA_CURAND(curandSetStream, curandGenerator_t, cudaStream_t)
UNCUDA_CURAND(
    curandSetPseudoRandomGeneratorSeed, curandGenerator_t, unsigned long long)
UNCUDA_CURAND(curandSetGeneratorOffset, curandGenerator_t, unsigned long long)
UNCUDA_CURAND(curandSetGeneratorOrdering, curandGenerator_t, curandOrdering_t)
UNCUDA_CURAND(
    curandSetQuasiRandomGeneratorDimensions, curandGenerator_t, unsigned)
UNCUDA_CURAND(curandGenerateSeeds, curandGenerator_t)

UNCUDA_CURAND(curandGenerate, curandGenerator_t, unsigned*, size_t)
UNCUDA_CURAND(
    curandGenerateLongLong, curandGenerator_t, unsigned long long*, size_t)
UNCUDA_CURAND(curandGenerateUniform, curandGenerator_t, float*, size_t)
UNCUDA_CURAND(curandGenerateUniformDouble, curandGenerator_t, double*, size_t)
UNCUDA_CURAND(
    curandGenerateNormal, curandGenerator_t, float*, size_t, float, float)
UNCUDA_CURAND(
    curandGenerateNormalDouble, curandGenerator_t, double*, size_t, double,
    double)
UNCUDA_CURAND(
    curandGenerateLogNormal, curandGenerator_t, float*, size_t, float, float)
UNCUDA_CURAND(
    curandGenerateLogNormalDouble, curandGenerator_t, double*, size_t, double,
    double)
UNCUDA_CURAND(
    curandGeneratePoisson, curandGenerator_t, unsigned*, size_t, double)

UNCUDA_CURAND(
    curandCreatePoissonDistribution, double, curandDiscreteDistribution_t*)
UNCUDA_CURAND(curandDestroyDistribution, curandDiscreteDistribution_t)
UNCUDA_CURAND(
    curandGetDirectionVectors32, curandDirectionVectors32_t**,
    curandDirectionVectorSet_t)
UNCUDA_CURAND(
    curandGetDirectionVectors64, curandDirectionVectors64_t**,
    curandDirectionVectorSet_t)
UNCUDA_CURAND(curandGetScrambleConstants32, unsigned**)
UNCUDA_CURAND(curandGetScrambleConstants64, unsigned long long**)

#undef UNCUDA_CURAND
#ifdef __cplusplus
}
#endif

#endif
