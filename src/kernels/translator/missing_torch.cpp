// The parts of torch's CUDA libraries that the virtual GPU lacks.
// test_torch_headers.py fails if torch's headers have a name that is neither
// here nor in include/uncuda/torch.
#include <algorithm>
#include <array>

#include "kernels/translator/refusals.h"

namespace uncuda::kernels {
namespace {

struct MissingPart {
  const char* advice;
  // Of functions, types, namespaces and macros, with spaces between.
  std::string_view names;
  // How the paths start of those of its headers that cannot even be read.
  std::vector<std::string_view> headers = {};
};

const std::vector<MissingPart> kMissingParts{
    {"use torch.cuda's memory functions from Python",
     "MemPool CUDAAllocatorConfig CUDAPluggableAllocator FreeMemoryCallback "
     "REGISTER_FREE_MEMORY_CALLBACK getFreeMutex",
     {"ATen/cuda/MemPool.h", "c10/cuda/CUDAAllocatorConfig.h",
      "torch/csrc/cuda/CUDAPluggableAllocator.h"}},
    {"allocate a tensor on the device instead",
     "empty_cuda empty_strided_cuda "
     "aoti_torch_cuda_caching_allocator_raw_alloc "
     "aoti_torch_cuda_caching_allocator_raw_delete"},
    {"use cudaMallocHost, or a tensor's pin_memory()",
     "getCachingHostAllocator getPinnedMemoryAllocator HostAlloc "
     "CachingHostAllocator_recordEvent CachingHostAllocator_emptyCache "
     "CachingHostAllocator_getStats CachingHostAllocator_resetPeakStats "
     "CachingHostAllocator_resetAccumulatedStats"},
    {"ask the tensor for its device", "getDeviceFromPtr"},
    {"use torch.cuda.CUDAGraph from Python, or the runtime's own graphs",
     "CUDAGraph graph_pool_handle is_graph_capture_active "
     "get_graph_from_capture_id",
     {"ATen/cuda/CUDAGraph.h"}},
    {"use the methods of at::CUDAGeneratorImpl, and at::cuda::philox::unpack",
     "CUDAGeneratorState CUDAGeneratorCaptureState unpack_cudnn "
     "unpack_cudnn_wrapper"},
    {"use at::cuda::canDeviceAccessPeer",
     "get_p2p_access init_p2p_access_cache get_fabric_access "
     "get_fabric_clique_id get_nvml_fabric_info"},
    {"use C10_CUDA_CHECK and CUDA_KERNEL_ASSERT",
     "CUDAKernelLaunchRegistry c10_retrieve_device_side_assertion_info "
     "CUDAErrorLogCapture get_cuda_error_help get_cuda_check_suffix "
     "get_cuda_async_error_suffix"},
    {"leave it out, since it changes no result here",
     "sleep flush_icache SyncDebugMode WarningState warning_state "
     "warn_or_error_on_sync GreenContext tunable set_magma_init_fn "
     "c10_cuda_test",
     {"ATen/cuda/CUDAGreenContext.h", "ATen/cuda/tunable/"}},
    {"leave it out, since no product here needs a workspace",
     "WorkspaceMapWithMutex clearCublasWorkspacesForStream "
     "cublas_handle_stream_to_workspace cublaslt_handle_stream_to_workspace "
     "getChosenWorkspaceSize setChosenWorkspaceSize resetChosenWorkspaceSize "
     "setCUDABlasLtWorkspaceSize resetCUDABlasLtWorkspaceSize"},
    {"call cublasGetStatusName", "_cublasGetErrorEnum"},
    {"call cuBLASLt itself", "", {"ATen/cuda/detail/CublasLtUtils.h"}},
    {"call cublasCreate", "torch_get_current_cuda_blas_handle"},
    {"use the runtime API",
     "DriverAPI AT_CUDA_DRIVER_CHECK C10_CUDA_DRIVER_CHECK",
     {"c10/cuda/driver_api.h"}},
    {"use at::native::gpu_kernel, or a kernel of your own",
     "CompileAndLaunchKernel AT_CUDA_NVRTC_CHECK get_cmath_string "
     "get_complex_body_string get_complex_half_body_string "
     "get_complex_math_string get_traits_string jit jitted_gpu_kernel "
     "opmath_jitted_gpu_kernel_with_scalars"},
    {"call torch's operator instead",
     "sparse solver getCurrentCUDASparseHandle getCurrentCUDASolverDnHandle "
     "getCurrentCudssHandle CuDNNError AT_CUDNN_CHECK "
     "AT_CUDNN_CHECK_WITH_SHAPES AT_CUDNN_FRONTEND_CHECK TORCH_CUDSS_CHECK "
     "TORCH_CUDASPARSE_CHECK TORCH_CUSOLVER_CHECK cudssGetErrorMessage "
     "hipsolverGetErrorMessage",
     {"ATen/cuda/CUDASparse", "ATen/native/cuda/CuFFT",
      "ATen/native/cuda/GroupMMCommon.cuh",
      "ATen/native/cuda/cutlass_common.cuh"}},
    {"include ATen/cuda/cub.h, which has the same sort",
     "",
     {"ATen/cuda/cub-RadixSortPairs.cuh"}},
    {"use torch.distributed",
     "",
     {"torch/csrc/cuda/nccl.h", "torch/csrc/cuda/comm.h"}},
};

// Of these namespaces, it is shorter to list what there is.
struct PartialScope {
  std::string_view scope;
  std::string_view present;
  const char* advice;
};

constexpr std::array kPartialScopes{
    PartialScope{
        "::cuda::CUDACachingAllocator::",
        "get CUDAAllocator raw_alloc raw_alloc_with_stream raw_delete "
        "recordStream "
        "emptyCache DeviceStats getDeviceStats resetAccumulatedStats "
        "resetPeakStats",
        "use torch.cuda's memory functions from Python"},
    PartialScope{
        "::cuda::blas::", "gemm bgemm gemv dot vdot PointerModeGuard",
        "call cuBLAS itself, or torch's operator"}};

bool is_listed(std::string_view name, std::string_view list) {
  return list.find(name) != std::string_view::npos &&
         std::ranges::count(words_in(list), name) != 0;
}

std::string with_its_scopes(const Tokens& tokens, Index at) {
  std::string name(tokens[at].text);
  for (; tokens[at - 1] == "::" && tokens[at - 2].is_name(); at -= 2) {
    name.insert(0, std::string(tokens[at - 2].text) + "::");
  }
  return name;
}

// Only a name that says it is torch's, since a program may have its own.
bool is_torchs_name(const std::string& name) {
  return std::ranges::any_of(
      Words{
          "at::", "c10::", "AT_", "C10_", "TORCH_", "REGISTER_", "aoti_",
          "torch_"},
      [&](std::string_view start) { return name.starts_with(start); });
}

const char* advice_on_name(const std::string& name, std::string_view last) {
  for (const auto& [scope, present, advice] : kPartialScopes) {
    if (name.ends_with(std::string(scope).append(last))) {
      return is_listed(last, present) ? nullptr : advice;
    }
  }
  // A namespace such as at::sparse is not CUDA's.
  const bool is_plain_word = std::ranges::all_of(
      last, [](char letter) { return letter >= 'a' && letter <= 'z'; });
  if (is_plain_word && name.find("::cuda::") == std::string::npos) {
    return nullptr;
  }
  const auto found = std::ranges::find_if(kMissingParts, [&](const auto& part) {
    return is_listed(last, part.names);
  });
  return found != kMissingParts.end() ? found->advice : nullptr;
}

}  // namespace

void refuse_torch_names(const Tokens& tokens, Refusals& refusals) {
  for (const Token& include : tokens.includes()) {
    for (const MissingPart& part : kMissingParts) {
      if (is_among(include, part.headers)) {
        refusals.add(include, std::string(include.text), part.advice);
      }
    }
  }
  for (Index at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    if (!token.is_name() || token.is_in_system_header) {
      continue;
    }
    const std::string name = with_its_scopes(tokens, at);
    const char* advice =
        is_torchs_name(name) && !is_torchs_cuda_header(token.file)
            ? advice_on_name(name, token.text)
            : nullptr;
    if (advice != nullptr) {
      refusals.add(token, name, advice);
    }
  }
}

}  // namespace uncuda::kernels
