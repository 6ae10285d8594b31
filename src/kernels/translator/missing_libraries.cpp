// NVIDIA's libraries that the virtual GPU lacks.
#include <algorithm>

#include "kernels/translator/refusals.h"

namespace uncuda::kernels {
namespace {

struct Feature {
  const char* name;
  const char* advice;
  // How the paths of its headers start.
  std::vector<std::string_view> headers = {};
  std::vector<std::string_view> namespaces = {};
  // How its functions and types start. A capital letter follows.
  std::vector<std::string_view> prefixes = {};
};

const std::vector<Feature> kFeatures{
    {"CUTLASS",
     "use torch's matmul, or a plain tiled kernel",
     {"cutlass/", "cute/"},
     {"cutlass", "cute"}},
    {"cuDNN",
     "use torch.nn.functional",
     {"cudnn", "ATen/cudnn/"},
     {},
     {"cudnn"}},
    {"cuBLAS's legacy interface", "use cublas_v2.h", {"cublas.h", "nvblas.h"}},
    {"cuBLASXt",
     "use cublas_v2.h on one device",
     {"cublasXt.h"},
     {},
     {"cublasXt"}},
    {"cuRAND's MTGP32", "use curandStatePhilox4_32_10_t", {"curand_mtgp32"}},
    {"cuFFT", "use torch.fft", {"cufft"}, {}, {"cufft"}},
    {"cuSPARSE", "use torch.sparse", {"cusparse"}, {}, {"cusparse"}},
    {"cuSOLVER", "use torch.linalg", {"cusolver"}, {}, {"cusolver"}},
    {"NCCL", "use torch.distributed", {"nccl.h"}, {}, {"nccl"}},
    {"NVRTC",
     "build the source with torch.utils.cpp_extension",
     {"nvrtc.h"},
     {},
     {"nvrtc"}},
    {"nvJitLink", "link the sources with nvcc -rdc=true", {"nvJitLink.h"}},
    {"NPP",
     "use torchvision or OpenCV",
     {"npp.h", "nppi", "npps", "nppcore.h", "nppdefs.h"},
     {},
     {"nppi", "npps"}},
    {"nvJPEG", "use libjpeg, or torchvision.io", {"nvjpeg"}, {}, {"nvjpeg"}},
    {"cuTENSOR", "use torch.einsum", {"cutensor"}, {}, {"cutensor"}},
    {"NVSHMEM", "use torch.distributed", {"nvshmem"}, {}, {"nvshmem"}},
    {"TensorRT",
     "run the model in torch",
     {"NvInfer.h", "NvInferRuntime", "NvInferPlugin"}},
    {"OptiX",
     "trace the rays in a kernel of your own",
     {"optix.h", "optix_stubs.h"}},
    {"CUPTI", "time the work with events", {"cupti"}},
    {"NVML's C interface",
     "use cudaGetDeviceProperties and cudaMemGetInfo",
     {"nvml.h"}},
    {"a float of under 8 bits",
     "use the path for fp8 or half",
     {"cuda_fp4.h", "cuda_fp6.h"}},
    {"the occupancy calculator",
     "use cudaOccupancyMaxPotentialBlockSize",
     {"cuda_occupancy.h"}},
    {"sharing with a graphics or other API",
     "copy the data with cudaMemcpy",
     {"cuda_gl_interop.h", "cuda_egl_interop.h", "cuda_vdpau_interop.h",
      "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h"}},
};

bool has_name(const Feature& feature, std::string_view name) {
  return std::ranges::any_of(feature.prefixes, [&](std::string_view prefix) {
    return name.size() > prefix.size() && name.starts_with(prefix) &&
           name[prefix.size()] >= 'A' && name[prefix.size()] <= 'Z';
  });
}

bool is_used_at(const Feature& feature, const Tokens& tokens, Index at) {
  const std::string_view name = tokens[at].text;
  return tokens[at + 1] == "::"
             ? std::ranges::count(feature.namespaces, name) != 0
             : (tokens[at + 1] == "(" || name.ends_with("_t")) &&
                   has_name(feature, name);
}

}  // namespace

void refuse_libraries(const Tokens& tokens, Refusals& refusals) {
  for (const Token& include : tokens.includes()) {
    for (const Feature& feature : kFeatures) {
      if (is_among(include, feature.headers)) {
        refusals.add(include, feature.name, feature.advice);
      }
    }
  }
  for (Index at = 0; at < tokens.size(); ++at) {
    if (!tokens[at].is_name()) {
      continue;
    }
    for (const Feature& feature : kFeatures) {
      if (is_used_at(feature, tokens, at)) {
        refusals.add(tokens[at], feature.name, feature.advice);
      }
    }
  }
}

std::optional<Refusal> missing_library(std::string_view name) {
  for (const Feature& feature : kFeatures) {
    if (has_name(feature, name)) {
      return Refusal{{}, 0, feature.name, feature.advice};
    }
  }
  return std::nullopt;
}

}  // namespace uncuda::kernels
