// cuRAND's entry points on the host.
#include <uncuda/cuda/curand.h>

#include "checks/modes.h"
#include "kernels/libraries/job.h"
#include "kernels/libraries/random_streams.h"
#include "kernels/libraries/sobol.h"
#include "kernels/libraries/version.h"
#include "kernels/runtime/calls.h"

struct curandGenerator_st {
  uncuda::kernels::random::Settings settings;
  bool is_on_host;
  cudaStream_t stream = nullptr;
  // Null until it is needed, and again when a setting changes.
  std::shared_ptr<uncuda::kernels::random::Source> source{};
};

namespace uncuda::kernels::random {
namespace {

bool is_lambda(double lambda) {
  return lambda > 0 && lambda <= 400000;
}

curandStatus_t in_range(bool is_so) {
  return is_so ? CURAND_STATUS_SUCCESS : CURAND_STATUS_OUT_OF_RANGE;
}

curandStatus_t create_generator(
    curandGenerator_t* generator, curandRngType_t type, bool is_on_host) {
  switch (type) {
    case CURAND_RNG_PSEUDO_DEFAULT:
      return create_generator(generator, CURAND_RNG_PSEUDO_XORWOW, is_on_host);
    case CURAND_RNG_QUASI_DEFAULT:
      return create_generator(generator, CURAND_RNG_QUASI_SOBOL32, is_on_host);
    case CURAND_RNG_PSEUDO_MTGP32:
      tell_unsupported(
          "CURAND_RNG_PSEUDO_MTGP32", "use CURAND_RNG_PSEUDO_PHILOX4_32_10");
      break;
    case CURAND_RNG_TEST:
      break;
    case CURAND_RNG_PSEUDO_XORWOW:
    case CURAND_RNG_PSEUDO_MRG32K3A:
    case CURAND_RNG_PSEUDO_MT19937:
    case CURAND_RNG_PSEUDO_PHILOX4_32_10:
    case CURAND_RNG_QUASI_SOBOL32:
    case CURAND_RNG_QUASI_SCRAMBLED_SOBOL32:
    case CURAND_RNG_QUASI_SOBOL64:
    case CURAND_RNG_QUASI_SCRAMBLED_SOBOL64:
      if (generator == nullptr) {
        return CURAND_STATUS_NOT_INITIALIZED;
      }
      *generator = new curandGenerator_st{{type}, is_on_host};
      return CURAND_STATUS_SUCCESS;
  }
  return CURAND_STATUS_TYPE_ERROR;
}

// `check` gives the status for the generator's settings.
template <typename T, typename Check>
curandStatus_t change(
    curandGenerator_t generator, T Settings::* setting, T value, Check check) {
  if (generator == nullptr) {
    return CURAND_STATUS_NOT_INITIALIZED;
  }
  const curandStatus_t status = check(generator->settings);
  if (status == CURAND_STATUS_SUCCESS) {
    generator->settings.*setting = value;
    generator->source.reset();
  }
  return status;
}

curandStatus_t generate(curandGenerator_t generator, const Request& request) {
  if (generator == nullptr) {
    return CURAND_STATUS_NOT_INITIALIZED;
  }
  const Settings& settings = generator->settings;
  const Distribution kind = request.distribution;
  const bool is_in_pairs = (kind == kNormal || kind == kLogNormal) &&
                           (settings.type == CURAND_RNG_PSEUDO_XORWOW ||
                            settings.type == CURAND_RNG_PSEUDO_MRG32K3A);
  if (kind == kBits && request.is_wide != settings.has_64_bits()) {
    return CURAND_STATUS_TYPE_ERROR;
  }
  if (request.count % (is_in_pairs ? 2 : settings.dimensions) != 0) {
    return CURAND_STATUS_LENGTH_NOT_MULTIPLE;
  }
  if (kind == kPoisson && !is_lambda(request.mean)) {
    return CURAND_STATUS_OUT_OF_RANGE;
  }
  curandGenerateSeeds(generator);
  const auto fill = [source = generator->source, request](std::int64_t) {
    source->fill(request);
  };
  if (generator->is_on_host) {
    fill(0);
    return CURAND_STATUS_SUCCESS;
  }
  return submit_job(
             generator->stream, {"curandGenerate", {request.out}, 1, fill})
             ? CURAND_STATUS_SUCCESS
             : CURAND_STATUS_PREEXISTING_FAILURE;
}

// The scrambled set's number follows the plain one's.
template <typename Word, std::size_t kCount>
curandStatus_t get_directions(
    Word (**vectors)[kCount], curandDirectionVectorSet_t set, int plain) {
  const bool is_known =
      vectors != nullptr && (set == plain || set == plain + 1);
  if (is_known) {
    *vectors = reinterpret_cast<Word(*)[kCount]>(
        SobolTable<Word>::get(set != plain).directions.data());
  }
  return in_range(is_known);
}

template <typename Word>
curandStatus_t get_shifts(Word** shifts) {
  if (shifts != nullptr) {
    *shifts = SobolTable<Word>::get(true).shifts.data();
  }
  return in_range(shifts != nullptr);
}

}  // namespace
}  // namespace uncuda::kernels::random

namespace generators = uncuda::kernels::random;

curandStatus_t curandCreateGenerator(
    curandGenerator_t* generator, curandRngType_t type) {
  return generators::create_generator(generator, type, false);
}

curandStatus_t curandCreateGeneratorHost(
    curandGenerator_t* generator, curandRngType_t type) {
  return generators::create_generator(generator, type, true);
}

curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  if (generator == nullptr) {
    return CURAND_STATUS_NOT_INITIALIZED;
  }
  delete generator;
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGetVersion(int* version) {
  if (version != nullptr) {
    *version = CURAND_VERSION;
  }
  return generators::in_range(version != nullptr);
}

curandStatus_t curandGetProperty(libraryPropertyType part, int* value) {
  return generators::in_range(
      uncuda::kernels::part_of_version(
          part, value, CURAND_VER_MAJOR, CURAND_VER_MINOR, CURAND_VER_PATCH));
}

curandStatus_t curandSetStream(
    curandGenerator_t generator, cudaStream_t stream) {
  if (generator == nullptr) {
    return CURAND_STATUS_NOT_INITIALIZED;
  }
  generator->stream = stream;
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandSetPseudoRandomGeneratorSeed(
    curandGenerator_t generator, unsigned long long seed) {
  return generators::change(
      generator, &generators::Settings::seed, seed, [](auto& now) {
        return now.is_quasi() ? CURAND_STATUS_TYPE_ERROR
                              : CURAND_STATUS_SUCCESS;
      });
}

curandStatus_t curandSetGeneratorOffset(
    curandGenerator_t generator, unsigned long long offset) {
  return generators::change(
      generator, &generators::Settings::offset, offset, [](auto& now) {
        return now.type == CURAND_RNG_PSEUDO_MT19937 ? CURAND_STATUS_TYPE_ERROR
                                                     : CURAND_STATUS_SUCCESS;
      });
}

curandStatus_t curandSetGeneratorOrdering(
    curandGenerator_t generator, curandOrdering_t order) {
  return generators::change(
      generator, &generators::Settings::ordering, order, [=](auto& now) {
        return generators::in_range(
            now.is_quasi() ? order == CURAND_ORDERING_QUASI_DEFAULT
                           : order >= CURAND_ORDERING_PSEUDO_BEST &&
                                 order <= CURAND_ORDERING_PSEUDO_DYNAMIC &&
                                 (order != CURAND_ORDERING_PSEUDO_SEEDED ||
                                  now.type == CURAND_RNG_PSEUDO_XORWOW));
      });
}

curandStatus_t curandSetQuasiRandomGeneratorDimensions(
    curandGenerator_t generator, unsigned count) {
  return generators::change(
      generator, &generators::Settings::dimensions, count, [=](auto& now) {
        return now.is_quasi()
                   ? generators::in_range(
                         count != 0 && count <= generators::kSobolDimensions)
                   : CURAND_STATUS_TYPE_ERROR;
      });
}

curandStatus_t curandGenerateSeeds(curandGenerator_t generator) {
  if (generator == nullptr) {
    return CURAND_STATUS_NOT_INITIALIZED;
  }
  if (!generator->source) {
    generator->source = generators::Source::make(generator->settings);
  }
  return CURAND_STATUS_SUCCESS;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNCUDA_GENERATE(name, kind, T)                                     \
  curandStatus_t name(curandGenerator_t generator, T* out, size_t count) { \
    return generators::generate(                                           \
        generator, {generators::kind, sizeof(T) == 8, out, count});        \
  }
#define UNCUDA_GENERATE_NORMAL(name, kind, T)                               \
  curandStatus_t name(                                                      \
      curandGenerator_t generator, T* out, size_t count, T mean, T sigma) { \
    return generators::generate(                                            \
        generator,                                                          \
        {generators::kind, sizeof(T) == 8, out, count, mean, sigma});       \
  }
// NOLINTEND(bugprone-macro-parentheses)
UNCUDA_GENERATE(curandGenerate, kBits, unsigned)
UNCUDA_GENERATE(curandGenerateLongLong, kBits, unsigned long long)
UNCUDA_GENERATE(curandGenerateUniform, kUniform, float)
UNCUDA_GENERATE(curandGenerateUniformDouble, kUniform, double)
UNCUDA_GENERATE_NORMAL(curandGenerateNormal, kNormal, float)
UNCUDA_GENERATE_NORMAL(curandGenerateNormalDouble, kNormal, double)
UNCUDA_GENERATE_NORMAL(curandGenerateLogNormal, kLogNormal, float)
UNCUDA_GENERATE_NORMAL(curandGenerateLogNormalDouble, kLogNormal, double)
#undef UNCUDA_GENERATE_NORMAL
#undef UNCUDA_GENERATE

curandStatus_t curandGeneratePoisson(
    curandGenerator_t generator, unsigned* out, size_t count, double lambda) {
  return generators::generate(
      generator, {generators::kPoisson, false, out, count, lambda});
}

curandStatus_t curandCreatePoissonDistribution(
    double lambda, curandDiscreteDistribution_t* distribution) {
  if (distribution == nullptr) {
    return CURAND_STATUS_NOT_INITIALIZED;
  }
  if (generators::is_lambda(lambda)) {
    *distribution = new curandDiscreteDistribution_st{lambda};
    // Kernels read it.
    uncuda::checks::events().allocated({*distribution, sizeof **distribution});
  }
  return generators::in_range(generators::is_lambda(lambda));
}

curandStatus_t curandDestroyDistribution(
    curandDiscreteDistribution_t distribution) {
  if (distribution == nullptr) {
    return CURAND_STATUS_NOT_INITIALIZED;
  }
  uncuda::checks::events().freed(distribution, sizeof *distribution, {});
  delete distribution;
  return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGetDirectionVectors32(
    curandDirectionVectors32_t** vectors, curandDirectionVectorSet_t set) {
  return generators::get_directions(
      vectors, set, CURAND_DIRECTION_VECTORS_32_JOEKUO6);
}

curandStatus_t curandGetDirectionVectors64(
    curandDirectionVectors64_t** vectors, curandDirectionVectorSet_t set) {
  return generators::get_directions(
      vectors, set, CURAND_DIRECTION_VECTORS_64_JOEKUO6);
}

curandStatus_t curandGetScrambleConstants32(unsigned** constants) {
  return generators::get_shifts(constants);
}

curandStatus_t curandGetScrambleConstants64(unsigned long long** constants) {
  return generators::get_shifts(constants);
}
