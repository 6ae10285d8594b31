// cuRAND. The known values are those of NVIDIA's cuRAND 10.4: of its headers
// compiled for the host, and of its generators that run on the host.
// flags: -lcurand
// ways: loops no-clang
#include <curand.h>
#include <curand_kernel.h>

#include <cmath>
#include <set>

#include "expect.cuh"

#define EXPECT_RAND(...) EXPECT((__VA_ARGS__) == CURAND_STATUS_SUCCESS)

struct Drawn {
  unsigned bits, poisson;
  float uniform, normal;
  double wide_uniform, log_normal;
};

template <typename State>
__global__ void draw(Drawn* all) {
  State state;
  curand_init(0x123456789ABCDEF0, 1000000007ULL * threadIdx.x, 0xFFFFFFFFFFF, &state);
  Drawn& own = all[threadIdx.x];
  own.bits = curand(&state);
  own.uniform = curand_uniform(&state);
  own.wide_uniform = curand_uniform_double(&state);
  curand_normal(&state);
  own.normal = curand_normal(&state);
  skipahead_sequence(5, &state);
  own.log_normal = curand_log_normal_double(&state, 1, 0.5);
  own.poisson = curand_poisson(&state, 30);
}

template <typename State>
void is_as_known(Drawn known) {
  Drawn* all = managed<Drawn>(64);
  draw<State><<<1, 64>>>(all);
  EXPECT_OK(cudaDeviceSynchronize());
  const Drawn& it = all[63];
  EXPECT(it.bits == known.bits && it.poisson == known.poisson);
  EXPECT(it.uniform == known.uniform && it.wide_uniform == known.wide_uniform);
  EXPECT(fabs(it.normal - known.normal) < 1e-5 && fabs(it.log_normal - known.log_normal) < 1e-9);
}

__global__ void count_events(curandDiscreteDistribution_t poisson, unsigned* counts) {
  curandStatePhilox4_32_10_t state;
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  curand_init(1, at, 0, &state);
  counts[at] = curand_discrete(&state, poisson);
}

__global__ void walk(unsigned* directions, unsigned* point) {
  curandStateSobol32_t state;
  curand_init(directions, 990, &state);
  skipahead(9, &state);
  curand(&state);
  *point = curand(&state);
}

template <typename T>
bool has_moments(const T* values, int count, double mean, double variance) {
  EXPECT_OK(cudaDeviceSynchronize());
  double sum = 0, squares = 0;
  for (int at = 0; at < count; ++at) {
    sum += values[at] - mean;
    squares += (values[at] - mean) * (values[at] - mean);
  }
  return fabs(sum) < 5 * sqrt(variance * count) && fabs(squares / count / variance - 1) < 0.05;
}

constexpr int kCount = 300000;

void host_generator(curandRngType_t type, unsigned first, unsigned last, float fourth_normal) {
  static unsigned* bits = managed<unsigned>(kCount);
  static float* floats = managed<float>(kCount);
  static double* doubles = managed<double>(kCount);
  curandGenerator_t generator;
  EXPECT_RAND(curandCreateGenerator(&generator, type));
  EXPECT_RAND(curandSetPseudoRandomGeneratorSeed(generator, 2026));
  EXPECT_RAND(curandGenerate(generator, bits, 5));
  EXPECT_RAND(curandGenerate(generator, bits + 5, kCount - 5));
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(bits[0] == first && bits[kCount - 1] == last);
  EXPECT_RAND(curandSetGeneratorOffset(generator, kCount - 1));
  EXPECT_RAND(curandGenerate(generator, bits, 1));
  EXPECT_RAND(curandSetGeneratorOffset(generator, 0));
  EXPECT_RAND(curandGenerateNormal(generator, floats, kCount, 0, 1));
  EXPECT(has_moments(floats, kCount, 0, 1));
  EXPECT(bits[0] == last && fabs(floats[3] - fourth_normal) < 1e-5);
  EXPECT_RAND(curandGenerateUniformDouble(generator, doubles, kCount));
  EXPECT(has_moments(doubles, kCount, 0.5, 1.0 / 12));
  EXPECT_RAND(curandGeneratePoisson(generator, bits, kCount, 3.5));
  EXPECT(has_moments(bits, kCount, 3.5, 3.5));
  EXPECT(curandSetQuasiRandomGeneratorDimensions(generator, 2) == CURAND_STATUS_TYPE_ERROR);
  EXPECT_RAND(curandDestroyGenerator(generator));
}

void sobol() {
  curandGenerator_t generator;
  unsigned point[161], *on_device = managed<unsigned>(33);
  EXPECT_RAND(curandCreateGeneratorHost(&generator, CURAND_RNG_QUASI_DEFAULT));
  EXPECT_RAND(curandSetQuasiRandomGeneratorDimensions(generator, 161));
  EXPECT_RAND(curandSetGeneratorOffset(generator, 1000));
  EXPECT(curandGenerate(generator, point, 160) == CURAND_STATUS_LENGTH_NOT_MULTIPLE);
  EXPECT_RAND(curandGenerate(generator, point, 161));
  EXPECT(point[1] == 415236096 && point[160] == 3686793216);
  curandDirectionVectors32_t* directions;
  EXPECT_RAND(curandGetDirectionVectors32(&directions, CURAND_DIRECTION_VECTORS_32_JOEKUO6));
  EXPECT_OK(cudaMemcpy(on_device, directions[160], 128, cudaMemcpyHostToDevice));
  walk<<<1, 1>>>(on_device, on_device + 32);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(on_device[32] == point[160]);

  // In every dimension, each 16th of the line has one of the first 16 points.
  double* points = managed<double>(16 * 20000);
  EXPECT_RAND(curandCreateGenerator(&generator, CURAND_RNG_QUASI_SCRAMBLED_SOBOL64));
  EXPECT_RAND(curandSetQuasiRandomGeneratorDimensions(generator, 20000));
  EXPECT_RAND(curandGenerateUniformDouble(generator, points, 16 * 20000));
  EXPECT_OK(cudaDeviceSynchronize());
  std::set<int> cells;
  for (int at = 0; at < 16 * 20000; ++at) cells.insert(at / 16 * 16 + int(16 * points[at]));
  EXPECT(cells.size() == 16 * 20000);
  EXPECT_RAND(curandGenerateNormalDouble(generator, points, 16 * 20000, 2, 3));
  EXPECT(has_moments(points, 16 * 20000, 2, 9));
}

int main() {
  is_as_known<curandState>(
      {2562106747, 29, 0x1.ecc4dcp-1F, 0.4375176F, 0x1.bf23af2d4842cp-1, 3.83366494802});
  is_as_known<curandStateMRG32k3a>(
      {3322258786, 40, 0x1.f0475cp-2F, 0.1047497F, 0x1.dff9fdb7db183p-2, 2.1770263675});
  is_as_known<curandStatePhilox4_32_10>(
      {1332473393, 41, 0x1.ce0196p-2F, 1.020578F, 0x1.619aadfp-2, 1.70917301078});
  host_generator(CURAND_RNG_PSEUDO_DEFAULT, 3183818895, 760340768, 0.27040657F);
  host_generator(CURAND_RNG_PSEUDO_MRG32K3A, 3187751840, 338012715, -0.8128813F);
  host_generator(CURAND_RNG_PSEUDO_PHILOX4_32_10, 1851468003, 1749345201, -0.2422919F);
  sobol();
  unsigned* counts = managed<unsigned>(1 << 15);
  for (const double lambda : {200, 9000}) {
    curandDiscreteDistribution_t poisson;
    EXPECT_RAND(curandCreatePoissonDistribution(lambda, &poisson));
    count_events<<<128, 256>>>(poisson, counts);
    EXPECT(has_moments(counts, 1 << 15, lambda, lambda));
    EXPECT_RAND(curandDestroyDistribution(poisson));
  }
  return passed();
}
