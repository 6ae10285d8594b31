// Arrays, textures and surfaces, by the rules of CUDA's programming guide.
// ways: loops no-clang
#include <cuda_fp16.h>

#include <cmath>
#include <vector>

#include "expect.cuh"

enum Shape { k1D, k2D, k3D, kLayered, kCube, kLevel, kSlopes, kIndex };

template <typename T, Shape shape>
__global__ void fetch(cudaTextureObject_t texture, float3 at, T* out) {
  if constexpr (shape == k1D) *out = tex1D<T>(texture, at.x);
  if constexpr (shape == k2D) *out = tex2D<T>(texture, at.x, at.y);
  if constexpr (shape == k3D) tex3D(out, texture, at.x, at.y, at.z);
  if constexpr (shape == kLayered) *out = tex2DLayered<T>(texture, at.x, at.y, at.z);
  if constexpr (shape == kCube) *out = texCubemap<T>(texture, at.x, at.y, at.z);
  if constexpr (shape == kLevel) *out = tex2DLod<T>(texture, at.x, at.y, at.z);
  if constexpr (shape == kSlopes) *out = tex2DGrad<T>(texture, at.x, at.y, {at.z, 0}, {0, 0});
  if constexpr (shape == kIndex) *out = tex1Dfetch<T>(texture, at.x);
}

template <Shape shape, typename T = float>
T fetched(cudaTextureObject_t texture, float x, float y = 0, float z = 0) {
  static T* out = managed<T>();
  fetch<T, shape><<<1, 1>>>(texture, {x, y, z}, out);
  EXPECT_OK(cudaDeviceSynchronize());
  return *out;
}

__global__ void gather(cudaTextureObject_t texture, float4* out) {
  *out = tex2Dgather<float4>(texture, 1, 1);
}

__global__ void sweep(cudaTextureObject_t texture, float scale, float* out) {
  const int x = threadIdx.x, y = blockIdx.x;
  out[y * blockDim.x + x] = tex2D<float>(texture, (x - 20) * scale, (y - 20) * scale);
}

__global__ void paint(cudaSurfaceObject_t surface, float* outside) {
  const int x = 4 * threadIdx.x, y = threadIdx.y;
  surf2Dwrite(2 * surf2Dread<float>(surface, x, y, cudaBoundaryModeZero), surface, x, y, cudaBoundaryModeZero);
  __syncthreads();
  surf2Dread(outside, surface, 400, -1, cudaBoundaryModeClamp);
}

__global__ void stray(cudaSurfaceObject_t surface) {
  surf2Dwrite(1.0F, surface, 0, 4);
}

// Element number i is i times i.
std::vector<float> squares(int count) {
  std::vector<float> all(count);
  for (int at = 0; at < count; ++at) all[at] = at * at;
  return all;
}

template <typename T>
void fill(cudaArray_t array, std::vector<T> values) {
  cudaMemcpy3DParms copy{};
  EXPECT_OK(cudaArrayGetInfo(nullptr, &copy.extent, nullptr, array));
  copy.extent.height += copy.extent.height == 0;
  copy.extent.depth += copy.extent.depth == 0;
  copy.srcPtr = {values.data(), copy.extent.width * sizeof(T), copy.extent.width, copy.extent.height};
  copy.dstArray = array;
  copy.kind = cudaMemcpyHostToDevice;
  EXPECT_OK(cudaMemcpy3D(&copy));
}

template <typename T>
cudaResourceDesc array_of(
    std::vector<T> values, cudaExtent extent, unsigned flags = 0,
    cudaChannelFormatDesc format = cudaCreateChannelDesc<T>()) {
  cudaResourceDesc resource{};
  EXPECT_OK(cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags));
  fill(resource.res.array.array, values);
  return resource;
}

cudaTextureDesc sampling(bool blends, cudaTextureAddressMode mode = cudaAddressModeClamp, bool is_normalised = false) {
  cudaTextureDesc how{{mode, mode, mode}, blends ? cudaFilterModeLinear : cudaFilterModePoint};
  how.normalizedCoords = is_normalised;
  return how;
}

cudaTextureObject_t texture_of(const cudaResourceDesc& resource, const cudaTextureDesc& how) {
  cudaTextureObject_t texture;
  EXPECT_OK(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
  return texture;
}

// Inside, on and far beyond the edges of 4 by 4 texels.
void every_mode() {
  const cudaResourceDesc resource = array_of(squares(16), {4, 4, 0});
  float* out = managed<float>(64 * 64);
  for (int choice = 0; choice < 16; ++choice) {
    const auto mode = cudaTextureAddressMode(choice % 4);
    const bool blends = choice & 4, is_normalised = choice & 8;
    cudaTextureDesc how = sampling(blends, mode, is_normalised);
    how.borderColor[0] = -7;
    const cudaTextureObject_t texture = texture_of(resource, how);
    sweep<<<64, 64>>>(texture, is_normalised ? 0.375F / 4 : 0.375F, out);
    EXPECT_OK(cudaDeviceSynchronize());
    const auto placed = [&](int i) {
      if (mode == cudaAddressModeBorder) return i < 0 || i > 3 ? -99 : i;
      if (mode == cudaAddressModeWrap && is_normalised) return i & 3;
      if (mode == cudaAddressModeMirror && is_normalised) return i & 4 ? 3 - (i & 3) : i & 3;
      return i < 0 ? 0 : i > 3 ? 3 : i;
    };
    const auto texel = [&](int i, int j) {
      const int at = placed(i) + 4 * placed(j);
      return at < 0 ? -7 : at * at;
    };
    bool agree = true;
    for (int at = 0; at < 64 * 64; ++at) {
      const float x = (at % 64 - 20) * 0.375F - blends / 2.0F, y = (at / 64 - 20) * 0.375F - blends / 2.0F;
      const int i = floorf(x), j = floorf(y);
      const float a = blends * (x - i), b = blends * (y - j);
      // In a mirror image, a place between two texels could belong to either.
      agree &= (mode == cudaAddressModeMirror && !blends && (x == i || y == j)) ||
               out[at] == (1 - b) * ((1 - a) * texel(i, j) + a * texel(i + 1, j)) +
                              b * ((1 - a) * texel(i, j + 1) + a * texel(i + 1, j + 1));
    }
    EXPECT(agree);
    EXPECT_OK(cudaDestroyTextureObject(texture));
  }
  EXPECT_OK(cudaFreeArray(resource.res.array.array));
}

void shapes() {
  const auto line = texture_of(array_of<float>({0, 256}, {2, 0, 0}), sampling(true));
  EXPECT(fetched<k1D>(line, 0.5F + 10.4F / 256) == 10 && fetched<k1D>(line, 0.5F + 10.6F / 256) == 11);
  const auto volume = texture_of(array_of(squares(8), {2, 2, 2}), sampling(true));
  EXPECT(fetched<k3D>(volume, 1, 1, 1) == 17.5F && fetched<k3D>(volume, 9, 0.5F, 1) == 13);
  const auto layers = texture_of(array_of(squares(12), {2, 2, 3}, cudaArrayLayered), sampling(true));
  EXPECT(fetched<kLayered>(layers, 1, 0.5F, 1) == 20.5F && fetched<kLayered>(layers, 0, 0, 9) == 64);
  const auto cube = texture_of(array_of(squares(24), {2, 2, 6}, cudaArrayCubemap), sampling(false, cudaAddressModeWrap, true));
  EXPECT(fetched<kCube>(cube, 2, 1, -1) == 1 && fetched<kCube>(cube, -2, 1, 1) == 25);
  EXPECT(fetched<kCube>(cube, 1, 2, -1) == 81 && fetched<kCube>(cube, 1, -2, 1) == 169);
  EXPECT(fetched<kCube>(cube, 1, 1, 2) == 289 && fetched<kCube>(cube, -1, 1, -2) == 441);

  float4* corners = managed<float4>();
  gather<<<1, 1>>>(texture_of(array_of(squares(4), {2, 2, 0}, cudaArrayTextureGather), sampling(false)), corners);
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT(corners->x == 4 && corners->y == 9 && corners->z == 1 && corners->w == 0);

  cudaResourceDesc resource{cudaResourceTypeMipmappedArray};
  const auto format = cudaCreateChannelDesc<float>();
  EXPECT_OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, {4, 4, 0}, 3));
  for (int level = 0; level < 3; ++level) {
    cudaArray_t array;
    EXPECT_OK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
    fill(array, std::vector<float>(16, 10 * level));
  }
  cudaTextureDesc how = sampling(true, cudaAddressModeClamp, true);
  how.mipmapFilterMode = cudaFilterModeLinear;
  how.maxMipmapLevelClamp = 1.5F;
  const auto levels = texture_of(resource, how);
  EXPECT(fetched<kLevel>(levels, 0.5F, 0.5F, 0.5F) == 5 && fetched<kLevel>(levels, 0.5F, 0.5F, 2) == 15);
  EXPECT(fetched<kSlopes>(levels, 0.5F, 0.5F, 0.5F) == 10);
  EXPECT_OK(cudaFreeMipmappedArray(resource.res.mipmap.mipmap));
}

void formats() {
  const auto bytes = array_of<uchar4>({{0, 51, 255, 1}, {102, 51, 0, 2}}, {2, 0, 0});
  EXPECT(fetched<k1D, uchar4>(texture_of(bytes, sampling(false)), 1.5F).w == 2);
  EXPECT(fetched<k1D, int4>(texture_of(bytes, sampling(false)), 0).z == 255);
  cudaTextureDesc how = sampling(true);
  cudaTextureObject_t refused;
  EXPECT(cudaCreateTextureObject(&refused, &bytes, &how, nullptr) == cudaErrorInvalidFilterSetting);
  EXPECT(cudaGetLastError() != cudaSuccess);
  how.readMode = cudaReadModeNormalizedFloat;
  const float4 between = fetched<k1D, float4>(texture_of(bytes, how), 1);
  EXPECT(between.x == 0.2F && between.y == 0.2F && between.z == 0.5F);
  how.filterMode = cudaFilterModePoint;
  EXPECT(fetched<k1D, float4>(texture_of(bytes, how), 1).x == 0.4F);
  const auto shorts = texture_of(array_of<short>({-32768, 32767}, {2, 0, 0}), how);
  EXPECT(fetched<k1D>(shorts, 0) == -1 && fetched<k1D>(shorts, 1) == 1);
  const auto halves = array_of<half>({1.5F, -2.0F}, {2, 0, 0}, 0, cudaCreateChannelDescHalf());
  EXPECT(fetched<k1D>(texture_of(halves, sampling(true)), 1) == -0.25F);

  float* memory = managed<float>(256);
  memory[3] = 5, memory[128 + 2] = 6;
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {memory, cudaCreateChannelDesc<float2>(), 16};
  const auto linear = texture_of(resource, sampling(false));
  EXPECT(fetched<kIndex, float2>(linear, 1).y == 5 && fetched<kIndex, float2>(linear, 65).x == 0);
  resource.resType = cudaResourceTypePitch2D;
  resource.res.pitch2D = {memory, cudaCreateChannelDesc<float>(), 4, 2, 512};
  EXPECT(fetched<k2D>(texture_of(resource, sampling(false)), 2, 1) == 6);
}

void surfaces_and_copies() {
  const auto resource = array_of(squares(16), {4, 4, 0}, cudaArraySurfaceLoadStore);
  const cudaArray_t array = resource.res.array.array;
  cudaSurfaceObject_t surface;
  float *outside = managed<float>(), window[4];
  EXPECT_OK(cudaCreateSurfaceObject(&surface, &resource));
  paint<<<1, dim3(6, 6)>>>(surface, outside);
  EXPECT_OK(cudaMemcpy2DArrayToArray(array, 8, 2, array, 0, 0, 8, 1));
  EXPECT_OK(cudaMemcpy2DFromArray(window, 8, array, 8, 2, 8, 2, cudaMemcpyDeviceToHost));
  EXPECT(*outside == 18 && window[1] == 2 && window[2] == 392);
  EXPECT(cudaMemcpy2DToArray(array, 12, 0, window, 8, 8, 1, cudaMemcpyHostToDevice) == cudaErrorInvalidValue);
  cudaArray_t other;
  const auto three = cudaCreateChannelDesc(8, 8, 8, 0, cudaChannelFormatKindUnsigned);
  EXPECT(cudaMallocArray(&other, &three, 4) == cudaErrorInvalidChannelDescriptor);
  stray<<<1, 1>>>(surface);
  EXPECT(cudaDeviceSynchronize() != cudaSuccess && cudaGetLastError() != cudaSuccess);
}

int main() {
  every_mode();
  shapes();
  formats();
  surfaces_and_copies();
  return passed();
}
