// The calls of CUDA's driver, and those of its runtime that uncuda lacks.
#include <algorithm>
#include <set>

#include "kernels/translator/deferred.h"
#include "kernels/translator/outline.h"
#include "kernels/translator/refusals.h"

namespace uncuda::kernels {
namespace {

struct CallFamily {
  const char* name;
  const char* advice;
  // How their names start after `prefix`, between spaces. No small letter
  // follows. A question mark first stands for any letter.
  std::string_view starts;
  std::string_view prefix = "cuda";
};

const std::vector<CallFamily> kCallFamilies{
    {"the driver API",
     "use the runtime's calls, and launch kernels with <<<...>>>",
     "Array Checkpoint Coredump Ctx DestroyExternal Dev Device Driver EGL "
     "Event External Fabric Flush Func GL GetError GetExportTable "
     "GetProcAddress Graph Graphics GreenCtx ImportExternal Init Ipc Kernel "
     "Launch Library Link LogicalEndpoint Logs Mem Memcpy Memset Mipmapped "
     "Module Multicast Occupancy Param Pointer Profiler SignalExternal "
     "Stream Surf TensorMap Tex ThreadExchange UserObject WaitExternal",
     "cu"},
    {"the driver API",
     "use the runtime's calls, and launch kernels with <<<...>>>",
     "GetDriverEntryPoint DriverEntryPoint EnableDefault EnableLegacyStream "
     "EnablePerThreadDefaultStream GetExportTable GetFuncBySymbol"},
    {"loading compiled kernels",
     "build them from source, and pass the kernel itself",
     "Library library Jit PreferPtx PreferBinary GetKernel "
     "KernelSetAttribute"},
    {"sharing with another process",
     "use threads, or copy through the host's shared memory",
     "Ipc MemPoolExport MemPoolImport MemPoolPtrExport MemFabric Fabric"},
    {"sharing with a graphics or other API", "copy the data with cudaMemcpy",
     "Graphics GL EGL VDPAU External ImportExternal DestroyExternal "
     "SignalExternal WaitExternal GraphAddExternal GraphExternal "
     "GraphExecExternal NvSci DeviceGetNvSci DeviceFlushGPUDirect"},
    {"partitioning a device", "use plain streams",
     "GreenCtx ExecutionCtx DevSm DevResource DevWorkqueue "
     "DeviceGetDevResource DeviceGetExecutionCtx StreamGetDevResource "
     "GraphConditionalHandleCreate_v2"},
    {"a launch on several devices at once", "launch on each in turn",
     "LaunchCooperativeKernelMultiDevice CooperativeLaunchMultiDevice "
     "LaunchParams"},
    {"the occupancy of clusters",
     "use the path for cards without cudaDevAttrClusterLaunch",
     "OccupancyMaxActiveClusters OccupancyMaxPotentialClusterSize"},
    {"using a graph from a kernel", "launch and update it from the host",
     "GetCurrentGraphExec StreamGraph GraphKernelNodeField "
     "GraphKernelNodeUpdate GraphKernelNodeUpdates GraphKernelNodeSetParam "
     "GraphKernelNodeSetEnabled GraphKernelNodeSetGridDim"},
    {"capturing into a graph again",
     "capture a new one, and call cudaGraphExecUpdate",
     "StreamBeginRecapture GraphRecapture"},
    {"a batch of copies or hints",
     "call cudaMemcpyAsync, cudaMemcpy3DAsync or cudaMemPrefetchAsync for each",
     "MemcpyBatch Memcpy3DBatch MemcpyWithAttributes Memcpy3DWithAttributes "
     "MemPrefetchBatch MemDiscard"},
    {"asking where managed memory is",
     "leave the question out, since all memory is the host's",
     "MemRangeGet MemGetLocationInfo"},
    {"asking which atomics cross a link",
     "use cudaDeviceGetAttribute or cudaDeviceGetP2PAttribute",
     "DeviceGetHostAtomic DeviceGetP2PAtomic AtomicOperation "
     "AtomicCapability"},
    {"the driver's log and notices", "check the result of each call",
     "Logs LogLevel LogIterator DeviceRegisterAsync DeviceUnregisterAsync"},
    {"converting a double for the device",
     "remove the call, which CUDA 13 has dropped", "SetDoubleFor"},
    {"a texture or surface reference",
     "use cudaCreateTextureObject or cudaCreateSurfaceObject, since CUDA 12 "
     "has dropped references",
     "BindTexture UnbindTexture BindSurface GetTextureReference "
     "GetTextureAlignmentOffset GetSurfaceReference"},
    {"a sparse or planar array", "use a plain array for each plane",
     "ArrayGetPlane ArraySparse ArrayGetSparse MipmappedArrayGetSparse "
     "ArrayMemoryRequirements ArrayGetMemoryRequirements "
     "MipmappedArrayGetMemoryRequirements CreateChannelDescNV12"},
    {"a banded or packed matrix",
     "store it in full, and call gemv, symv, trmv, trsv or syr",
     "?gbmv ?sbmv ?hbmv ?tbmv ?tbsv ?spmv ?hpmv ?tpmv ?tpsv ?spr ?hpr ?tpttr "
     "?trttp",
     "cublas"},
    {"a variant of a product",
     "call cublasGemmBatchedEx for each group, or syrk or herk",
     "?gemmGrouped GemmGrouped LtGrouped Uint8gemmBias ?syrkEx ?syrk3mEx "
     "?herkEx ?herk3mEx",
     "cublas"},
    {"a QR factorisation or the making of a rotation",
     "use LAPACK or torch.linalg",
     "?geqrf ?gels ?rotg ?rotm ?rotmg Rotg Rotm Rotmg", "cublas"},
    {"tuning cuBLASLt",
     "take the one algorithm that cublasLtMatmulAlgoGetHeuristic gives",
     "LtMatmulAlgoGetIds LtMatmulAlgoInit LtMatmulAlgoCap LtMatmulAlgoConfig "
     "LtMatmulAlgoGetHeuristicFor LtMatmulAlgoCheckFor LtHeuristicsCache "
     "LtDisableCpu",
     "cublas"},
    {"cuBLAS's logging and emulation",
     "remove the call, which changes no result here",
     "Logger ?etLogger LtLogger Xerbla LtEmulation ?etEmulationSpecial "
     "?etFixedPoint",
     "cublas"},
    {"cuRAND's MTGP32", "use curandStatePhilox4_32_10_t", "MakeMTGP32",
     "curand"},
    {"an undocumented distribution of cuRAND",
     "use curandGeneratePoisson, or count uniform numbers",
     "GenerateBinomial GeneratePoissonMethod", "curand"},
};

bool is_in(const CallFamily& family, std::string_view name) {
  if (!name.starts_with(family.prefix) || name == family.prefix) {
    return false;
  }
  name.remove_prefix(family.prefix.size());
  return std::ranges::any_of(words_in(family.starts), [&](auto start) {
    const std::size_t free = start.starts_with('?') ? 1 : 0;
    const char next = name.size() > start.size() ? name[start.size()] : '_';
    return name.substr(free).starts_with(start.substr(free)) &&
           (next < 'a' || next > 'z');
  });
}

const CallFamily* family_of(std::string_view name) {
  const auto found = std::ranges::find_if(
      kCallFamilies, [&](const CallFamily& it) { return is_in(it, name); });
  return found == kCallFamilies.end() ? nullptr : &*found;
}

bool is_drivers_type_or_constant(std::string_view name) {
  const auto starts = [&](std::string_view it) { return name.starts_with(it); };
  return (starts("CU") && name.size() > 2 && name[2] >= '_') ||
         std::ranges::any_of(
             words_in("PFN_cu CUDA_ERROR_ CUDA_MEMCPY CUDA_ARRAY"), starts) ||
         (starts("CUDA_") && (name.find("_DESC") != std::string_view::npos ||
                              name.find("_PARAMS") != std::string_view::npos));
}

std::string feature_of(const CallFamily& family, std::string_view name) {
  return std::string(family.name) + " (" + std::string(name) + ")";
}

// A program may have a function, a pointer or a macro of such a name.
bool is_declared_at(const Tokens& tokens, Index at) {
  const Token& before = tokens[at - 1];
  return before.is_any({"*", "&", ">", ">>"}) ||
         (before.is_name() && !before.is_any({"return", "else", "do"}));
}

bool may_be_unused(const Tokens& tokens, const Definition& it, Index at) {
  return it.has_body && at >= it.body.begin &&
         (tokens[at].is_in_system_header ||
          tokens.contains(
              {it.whole.begin, it.body.begin},
              {"inline", "__inline__", "static", "template", "struct",
               "class"}));
}

}  // namespace

void refuse_calls(Tokens& tokens, Refusals& refusals) {
  std::set<std::string_view> own;
  std::vector<Index> calls;
  for (Index at = 0; at < tokens.size(); ++at) {
    if (!tokens[at].is_name() || !tokens[at].text.starts_with("cu") ||
        family_of(tokens[at].text) == nullptr) {
      continue;
    }
    const bool is_member =
        tokens[at - 1].is_any({".", "->"}) ||
        (tokens[at - 1] == "::" && is_declared_at(tokens, at - 1));
    // An attribute may stand before the name of a function that is defined.
    const bool has_body =
        tokens[at + 1] == "(" && tokens[tokens.after(at + 1)] == "{";
    if (has_body || is_declared_at(tokens, at)) {
      own.insert(tokens[at].text);
    } else if (tokens[at + 1] == "(" && !is_member) {
      calls.push_back(at);
    }
  }
  std::erase_if(calls, [&](Index at) { return own.contains(tokens[at].text); });

  const auto definitions =
      calls.empty() ? std::vector<Definition>{} : outline(tokens);
  Index replaced_until = 0;
  for (const Index at : calls) {
    const Token& token = tokens[at];
    const CallFamily& family = *family_of(token.text);
    const Refusal refusal =
        refusal_at(token, feature_of(family, token.text), family.advice);
    const auto within = std::ranges::upper_bound(
        definitions, at, {}, [](const Definition& it) { return it.whole.end; });
    const bool can_wait =
        within != definitions.end() && may_be_unused(tokens, *within, at);
    if (can_wait && at >= replaced_until) {
      replaced_until = tokens.after(at + 1);
      const std::string result =
          family.prefix == "cu"       ? "CUDA_ERROR_NOT_SUPPORTED"
          : family.prefix == "cublas" ? "CUBLAS_STATUS_NOT_SUPPORTED"
          : family.prefix == "curand" ? "CURAND_STATUS_TYPE_ERROR"
                                      : "cudaErrorNotSupported";
      const std::string call = "__extension__({ " +
                               refusal_if_emitted(refusal) + "; " + result +
                               "; })";
      tokens.replace(
          {tokens[at - 1] == "::" ? at - 1 : at, replaced_until}, call.c_str());
    }
    refusals.add(token, refusal.feature, family.advice, family.name, can_wait);
  }
}

std::optional<Refusal> missing_call(std::string_view name) {
  const CallFamily* family = is_drivers_type_or_constant(name)
                                 ? &kCallFamilies.front()
                                 : family_of(name);
  if (family == nullptr) {
    return std::nullopt;
  }
  return Refusal{{}, 0, feature_of(*family, name), family->advice};
}

}  // namespace uncuda::kernels
