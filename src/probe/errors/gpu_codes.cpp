// CUDA's runtime and driver, and HIP, which give one fault the same number.
#include "probe/errors/codes.h"

namespace uncuda::probe::errors {
namespace {

constexpr Advice kNone{"nothing went wrong", "none is needed"};
constexpr Advice kArgument{
    "the caller passed a bad size, pointer or handle, or one of another device",
    "rerun with {blocking} to find the call, and check its arguments and the "
    "current device"};
constexpr Advice kMemory{
    "the batch or model is too large, or other processes hold the memory",
    "use a smaller batch, lower precision or gradient checkpointing, or a GPU "
    "with more memory"};
constexpr Advice kStart{
    "the driver is not working, or the process forked after it had used the "
    "GPU",
    "run `uncuda doctor`, and start workers with `spawn`"};
constexpr Advice kExit{
    "the GPU was used while the process was exiting",
    "look for an earlier error, and join threads before exit"};
constexpr Advice kProfiler{
    "profiler calls are out of order, or another profiler is attached",
    "use one profiler, and pair each start with a stop"};
constexpr Advice kLaunch{
    "the grid, block, registers or shared memory exceed the GPU's limits, or a "
    "size is zero",
    "check for empty or huge tensors, and launch smaller blocks"};
constexpr Advice kDriver{
    "the driver is older than the libraries that the program uses",
    "update the driver, or install a build for an older toolkit; `uncuda "
    "doctor` shows both versions"};
constexpr Advice kMismatch{
    "the driver's library and kernel module differ, or a compatibility package "
    "is in the way",
    "reboot after a driver update, and on Linux take `compat` folders off "
    "LD_LIBRARY_PATH"};
constexpr Advice kStub{
    "a toolkit's `stubs` folder is on the loader's path",
    "take it off LD_LIBRARY_PATH, and install the real driver"};
constexpr Advice kBusy{
    "another process holds the GPU in exclusive mode, or the GPU has faulted",
    "see who uses it with `{smi}`, or choose another GPU"};
constexpr Advice kNoDevice{
    "there is no GPU or driver, or a variable or container hides it",
    "run `uncuda doctor`; without a GPU, `uncuda run` runs the program on the "
    "CPU"};
constexpr Advice kOrdinal{
    "the index is not below the number of visible GPUs, which are numbered "
    "from 0",
    "check {visible} and the number of ranks per host"};
constexpr Advice kBuild{
    "the code was not built for this GPU's architecture, or its file is "
    "damaged",
    "install a build for this GPU, or rebuild the extension with "
    "{architectures} set for it"};
constexpr Advice kInstall{
    "a library or file of the toolkit is missing or damaged",
    "run `uncuda doctor --full`, and reinstall what it names"};
constexpr Advice kLegacy{
    "the code uses an interface that is obsolete, or uses it wrongly",
    "update the library that makes the call, and rebuild it"};
constexpr Advice kTexture{
    "a texture or surface is set up wrongly",
    "check its format, binding and filter mode"};
constexpr Advice kOrder{
    "calls were made in the wrong order, or twice",
    "check that each resource is set up once, before its use, and released "
    "once"};
constexpr Advice kContext{
    "the thread has no current device, or its context was destroyed",
    "set the device in each thread, and do not reset it while it is in use"};
constexpr Advice kHardware{
    "the GPU, its memory or a link may be faulty",
    "check `{smi}` and the system's log, restart the job on another GPU, and "
    "report a "
    "fault that recurs"};
constexpr Advice kPeer{
    "the GPUs cannot reach each other's memory, or access was set up wrongly",
    "check the topology with `{smi}`, or copy through the host"};
constexpr Advice kSystem{
    "the operating system or container refused a call",
    "on Linux, check `ulimit -a`, the size of /dev/shm and access to the "
    "device files"};
constexpr Advice kPending{
    "queued work is still running, which is not a fault",
    "wait for the stream or event"};
constexpr Advice kFault{
    "a kernel has a bug or was given bad indices; the error surfaces at a "
    "later call",
    "restart with {blocking} to find the kernel, and check its indices, shapes "
    "and devices"};
constexpr Advice kAssert{
    "usually a label or embedding index is out of range",
    "rerun on the CPU (`uncuda run --backend cpu`) for a clear message, or "
    "with {blocking}"};
constexpr Advice kTimeout{
    "a kernel hangs, or outlasts the watchdog of a GPU that drives a display",
    "split the work, or use a GPU without a display"};
constexpr Advice kUnsupported{
    "this GPU, driver or virtual machine lacks the feature",
    "avoid the feature, or use a newer driver or GPU"};
constexpr Advice kNested{
    "kernels that launch kernels went beyond what is allowed",
    "nest less, raise the limit with cudaDeviceSetLimit, or launch from the "
    "host"};
constexpr Advice kLicence{
    "the virtual GPU software has no valid licence",
    "check the licence status in `nvidia-smi -q`"};
constexpr Advice kFabric{
    "the service that sets up NVSwitch is not running or not ready",
    "start nvidia-fabricmanager, in the driver's version"};
constexpr Advice kMps{
    "the Multi-Process Service is down, full, or has dropped this client",
    "read its logs, and restart it or run fewer clients"};
constexpr Advice kCapture{
    "code under graph capture synchronised, read a value back, or used another "
    "stream",
    "move .item(), printing and first-time set-up out of the capture, and join "
    "side streams before it ends"};
constexpr Advice kGraph{
    "the new work differs too much from what the graph holds",
    "capture a new graph"};
constexpr Advice kUnknown{
    "the driver gives no reason; it may be in a bad state, as after a suspend",
    "look for an earlier error, also in the system's log, and run `uncuda "
    "doctor`"};

struct Row {
  int number;
  // Without their prefixes. Empty where that interface lacks the code.
  const char* runtime_name;
  const char* driver_name;
  const char* hip_name;
  const char* message;
  const char* meaning;
  Advice advice;
};

constexpr Row kRows[] = {
    {0, "Success", "SUCCESS", "Success", "", "the call succeeded", kNone},
    {1, "InvalidValue", "INVALID_VALUE", "InvalidValue", "invalid argument",
     "an argument is out of range", kArgument},
    {2, "MemoryAllocation", "OUT_OF_MEMORY", "OutOfMemory", "out of memory",
     "GPU memory could not be allocated", kMemory},
    {3, "InitializationError", "NOT_INITIALIZED", "NotInitialized",
     "initialization error", "the GPU library has not started", kStart},
    {4, "CudartUnloading", "DEINITIALIZED", "Deinitialized",
     "driver shutting down", "the GPU library is shutting down", kExit},
    {5, "ProfilerDisabled", "PROFILER_DISABLED", "ProfilerDisabled",
     "profiler disabled while using external profiling tool",
     "profiling is switched off", kProfiler},
    {6, "ProfilerNotInitialized", "PROFILER_NOT_INITIALIZED",
     "ProfilerNotInitialized",
     "profiler not initialized: call cudaProfilerInitialize()",
     "the profiler was not set up", kProfiler},
    {7, "ProfilerAlreadyStarted", "PROFILER_ALREADY_STARTED",
     "ProfilerAlreadyStarted", "profiler already started",
     "the profiler is already running", kProfiler},
    {8, "ProfilerAlreadyStopped", "PROFILER_ALREADY_STOPPED",
     "ProfilerAlreadyStopped", "profiler already stopped",
     "the profiler is already stopped", kProfiler},
    {9, "InvalidConfiguration", "", "InvalidConfiguration",
     "invalid configuration argument",
     "the kernel's launch shape is impossible on this GPU", kLaunch},
    {10, "VersionTranslation", "", "",
     "Driver is newer than runtime and returned parameters the runtime cannot "
     "process",
     "the runtime cannot read what a newer driver returned", kInstall},
    {12, "InvalidPitchValue", "", "InvalidPitchValue", "invalid pitch argument",
     "a row pitch is out of range", kArgument},
    {13, "InvalidSymbol", "", "InvalidSymbol", "invalid device symbol",
     "the symbol is not one on the device", kArgument},
    {16, "InvalidHostPointer", "", "", "invalid host pointer",
     "a host pointer is not valid", kArgument},
    {17, "InvalidDevicePointer", "", "InvalidDevicePointer",
     "invalid device pointer", "a device pointer is not valid", kArgument},
    {18, "InvalidTexture", "", "", "invalid texture reference",
     "a texture is not valid", kTexture},
    {19, "InvalidTextureBinding", "", "", "texture is not bound to a pointer",
     "a texture is not bound", kTexture},
    {20, "InvalidChannelDescriptor", "", "", "invalid channel descriptor",
     "a channel format is not valid", kTexture},
    {21, "InvalidMemcpyDirection", "", "InvalidMemcpyDirection",
     "invalid copy direction for memcpy",
     "the direction of a copy is not valid", kArgument},
    {22, "AddressOfConstant", "", "", "invalid address of constant",
     "the address of a constant was taken", kLegacy},
    {23, "TextureFetchFailed", "", "", "fetch from texture failed",
     "an emulated texture fetch failed", kLegacy},
    {24, "TextureNotBound", "", "",
     "cannot fetch from a texture that is not bound",
     "an emulated texture was not bound", kLegacy},
    {25, "SynchronizationError", "", "", "incorrect use of __syncthreads()",
     "an emulated barrier was misused", kLegacy},
    {26, "InvalidFilterSetting", "", "",
     "linear filtering not supported for non-float type",
     "linear filtering needs a float texture", kTexture},
    {27, "InvalidNormSetting", "", "",
     "read as normalized float not supported for data type",
     "this texture cannot be read as normalised floats", kTexture},
    {28, "MixedDeviceExecution", "", "",
     "device emulation mode and device execution mode cannot be mixed",
     "emulated and real execution were mixed", kLegacy},
    {31, "NotYetImplemented", "", "", "feature not yet implemented",
     "the call is not implemented", kLegacy},
    {32, "MemoryValueTooLarge", "", "",
     "memory size or pointer value too large to fit in 32 bit",
     "an emulated pointer exceeds 32 bits", kLegacy},
    {34, "StubLibrary", "STUB_LIBRARY", "", "CUDA driver is a stub library",
     "the driver that loaded is only a stub for linking", kStub},
    {35, "InsufficientDriver", "", "InsufficientDriver",
     "CUDA driver version is insufficient for CUDA runtime version",
     "the driver is too old for this runtime", kDriver},
    {36, "CallRequiresNewerDriver", "CALL_REQUIRES_NEWER_DRIVER", "",
     "API call is not supported in the installed CUDA driver",
     "this call needs a newer driver", kDriver},
    {37, "InvalidSurface", "", "", "invalid surface reference",
     "a surface is not valid", kTexture},
    {43, "DuplicateVariableName", "", "",
     "duplicate global variable looked up by string name",
     "two device variables share a name", kLegacy},
    {44, "DuplicateTextureName", "", "",
     "duplicate texture looked up by string name", "two textures share a name",
     kLegacy},
    {45, "DuplicateSurfaceName", "", "",
     "duplicate surface looked up by string name", "two surfaces share a name",
     kLegacy},
    {46, "DevicesUnavailable", "DEVICE_UNAVAILABLE", "",
     "CUDA-capable device(s) is/are busy or unavailable",
     "the GPU cannot be used at present", kBusy},
    {47, "", "MULTICAST_RESOURCE_FULL", "", "",
     "multicast resources are used up", kPeer},
    {49, "IncompatibleDriverContext", "", "", "incompatible driver context",
     "the current context does not suit the runtime", kContext},
    {52, "MissingConfiguration", "", "MissingConfiguration",
     "__global__ function call is not configured",
     "a kernel was launched without a shape", kLaunch},
    {53, "PriorLaunchFailure", "", "PriorLaunchFailure",
     "unspecified launch failure in prior launch", "an earlier kernel failed",
     kFault},
    {65, "LaunchMaxDepthExceeded", "", "",
     "launch would exceed maximum depth of nested launches",
     "launches are nested too deeply", kNested},
    {66, "LaunchFileScopedTex", "", "",
     "launch failed because kernel uses unsupported, file-scoped textures "
     "(texture objects are supported)",
     "a nested launch uses a file-scoped texture", kNested},
    {67, "LaunchFileScopedSurf", "", "",
     "launch failed because kernel uses unsupported, file-scoped surfaces "
     "(surface objects are supported)",
     "a nested launch uses a file-scoped surface", kNested},
    {68, "SyncDepthExceeded", "", "",
     "cudaDeviceSynchronize failed because caller's grid depth exceeds "
     "cudaLimitDevRuntimeSyncDepth",
     "a kernel synchronised at too great a depth", kNested},
    {69, "LaunchPendingCountExceeded", "", "",
     "launch failed because launch would exceed "
     "cudaLimitDevRuntimePendingLaunchCount",
     "too many nested launches are pending", kNested},
    {98, "InvalidDeviceFunction", "", "InvalidDeviceFunction",
     "invalid device function", "the kernel does not exist for this GPU",
     kBuild},
    {100, "NoDevice", "NO_DEVICE", "NoDevice",
     "no CUDA-capable device is detected", "no GPU was found", kNoDevice},
    {101, "InvalidDevice", "INVALID_DEVICE", "InvalidDevice",
     "invalid device ordinal", "no GPU has that index", kOrdinal},
    {102, "DeviceNotLicensed", "DEVICE_NOT_LICENSED", "",
     "device doesn't have valid Grid license", "the GPU is not licensed",
     kLicence},
    {103, "SoftwareValidityNotEstablished", "", "", "integrity checks failed",
     "the software failed its integrity check", kInstall},
    {127, "StartupFailure", "", "", "startup failure in cuda runtime",
     "the runtime failed to start", kStart},
    {200, "InvalidKernelImage", "INVALID_IMAGE", "InvalidImage",
     "device kernel image is invalid", "the compiled kernel cannot be loaded",
     kBuild},
    {201, "DeviceUninitialized", "INVALID_CONTEXT", "InvalidContext",
     "invalid device context", "the thread has no valid context", kContext},
    {202, "", "CONTEXT_ALREADY_CURRENT", "ContextAlreadyCurrent", "",
     "the context is already current", kLegacy},
    {205, "MapBufferObjectFailed", "MAP_FAILED", "MapFailed",
     "mapping of buffer object failed", "a buffer could not be mapped", kOrder},
    {206, "UnmapBufferObjectFailed", "UNMAP_FAILED", "UnmapFailed",
     "unmapping of buffer object failed", "a buffer could not be unmapped",
     kOrder},
    {207, "ArrayIsMapped", "ARRAY_IS_MAPPED", "ArrayIsMapped",
     "array is mapped", "the array is still mapped", kOrder},
    {208, "AlreadyMapped", "ALREADY_MAPPED", "AlreadyMapped",
     "resource already mapped", "the resource was mapped twice", kOrder},
    {209, "NoKernelImageForDevice", "NO_BINARY_FOR_GPU", "NoBinaryForGpu",
     "no kernel image is available for execution on the device",
     "the program holds no code for this GPU", kBuild},
    {210, "AlreadyAcquired", "ALREADY_ACQUIRED", "AlreadyAcquired",
     "resource already acquired", "the resource was acquired twice", kOrder},
    {211, "NotMapped", "NOT_MAPPED", "NotMapped", "resource not mapped",
     "the resource has no mapping", kOrder},
    {212, "NotMappedAsArray", "NOT_MAPPED_AS_ARRAY", "NotMappedAsArray",
     "resource not mapped as array", "the mapping is not an array", kOrder},
    {213, "NotMappedAsPointer", "NOT_MAPPED_AS_POINTER", "NotMappedAsPointer",
     "resource not mapped as pointer", "the mapping is not a pointer", kOrder},
    {214, "ECCUncorrectable", "ECC_UNCORRECTABLE", "ECCNotCorrectable",
     "uncorrectable ECC error encountered",
     "GPU memory had an error that ECC could not correct", kHardware},
    {215, "UnsupportedLimit", "UNSUPPORTED_LIMIT", "UnsupportedLimit",
     "limit is not supported on this architecture",
     "this GPU has no such limit", kUnsupported},
    {216, "DeviceAlreadyInUse", "CONTEXT_ALREADY_IN_USE", "ContextAlreadyInUse",
     "exclusive-thread device already in use by a different thread",
     "another thread has exclusive use of the GPU", kBusy},
    {217, "PeerAccessUnsupported", "PEER_ACCESS_UNSUPPORTED",
     "PeerAccessUnsupported",
     "peer access is not supported between these two devices",
     "these two GPUs cannot access each other", kPeer},
    {218, "InvalidPtx", "INVALID_PTX", "InvalidKernelFile",
     "a PTX JIT compilation failed",
     "the kernel's intermediate code did not compile", kBuild},
    {219, "InvalidGraphicsContext", "INVALID_GRAPHICS_CONTEXT",
     "InvalidGraphicsContext", "invalid OpenGL or DirectX context",
     "the graphics context is not valid", kContext},
    {220, "NvlinkUncorrectable", "NVLINK_UNCORRECTABLE", "",
     "uncorrectable NVLink error detected during the execution",
     "NVLink had an error that could not be corrected", kHardware},
    {221, "JitCompilerNotFound", "JIT_COMPILER_NOT_FOUND", "",
     "PTX JIT compiler library not found",
     "the library that compiles PTX is missing", kInstall},
    {222, "UnsupportedPtxVersion", "UNSUPPORTED_PTX_VERSION", "",
     "the provided PTX was compiled with an unsupported toolchain",
     "the PTX is newer than the driver can compile", kDriver},
    {223, "JitCompilationDisabled", "JIT_COMPILATION_DISABLED", "",
     "PTX JIT compilation was disabled",
     "the kernel needs compiling, which is switched off", kBuild},
    {224, "UnsupportedExecAffinity", "UNSUPPORTED_EXEC_AFFINITY", "",
     "the provided execution affinity is not supported",
     "this GPU has no such execution affinity", kUnsupported},
    {225, "UnsupportedDevSideSync", "UNSUPPORTED_DEVSIDE_SYNC", "",
     "the provided PTX contains unsupported call to cudaDeviceSynchronize",
     "device code calls cudaDeviceSynchronize", kNested},
    {226, "Contained", "CONTAINED", "",
     "Invalid access of peer GPU memory over nvlink or a hardware error",
     "the GPU contained a bad peer access or a hardware fault", kHardware},
    {227, "InsufficientLoaderVersion", "INSUFFICIENT_LOADER_VERSION", "",
     "Loader version is insufficient for fatbin",
     "the loader is too old for this binary", kDriver},
    {300, "InvalidSource", "INVALID_SOURCE", "InvalidSource",
     "device kernel image is invalid", "the kernel's source is not valid",
     kBuild},
    {301, "FileNotFound", "FILE_NOT_FOUND", "FileNotFound", "file not found",
     "a file is missing", kInstall},
    {302, "SharedObjectSymbolNotFound", "SHARED_OBJECT_SYMBOL_NOT_FOUND",
     "SharedObjectSymbolNotFound", "shared object symbol not found",
     "a symbol of a shared object is unresolved", kInstall},
    {303, "SharedObjectInitFailed", "SHARED_OBJECT_INIT_FAILED",
     "SharedObjectInitFailed", "shared object initialization failed",
     "a shared object failed to start", kInstall},
    {304, "OperatingSystem", "OPERATING_SYSTEM", "OperatingSystem",
     "OS call failed or operation not supported on this OS",
     "a call to the operating system failed", kSystem},
    {400, "InvalidResourceHandle", "INVALID_HANDLE", "InvalidHandle",
     "invalid resource handle", "a stream, event or other handle is not valid",
     kArgument},
    {401, "IllegalState", "ILLEGAL_STATE", "IllegalState",
     "the operation cannot be performed in the present state",
     "the resource is in the wrong state for this call", kOrder},
    {402, "LossyQuery", "LOSSY_QUERY", "",
     "attempted introspection would be semantically lossy",
     "the query would lose information", kArgument},
    {500, "SymbolNotFound", "NOT_FOUND", "NotFound", "named symbol not found",
     "no kernel or variable has that name", kBuild},
    {600, "NotReady", "NOT_READY", "NotReady", "device not ready",
     "the work has not finished yet", kPending},
    {700, "IllegalAddress", "ILLEGAL_ADDRESS", "IllegalAddress",
     "an illegal memory access was encountered",
     "a kernel used an address that is not its own", kFault},
    {701, "LaunchOutOfResources", "LAUNCH_OUT_OF_RESOURCES",
     "LaunchOutOfResources", "too many resources requested for launch",
     "the kernel needs more resources than a block can have", kLaunch},
    {702, "LaunchTimeout", "LAUNCH_TIMEOUT", "LaunchTimeOut",
     "the launch timed out and was terminated",
     "a kernel ran too long and was stopped", kTimeout},
    {703, "LaunchIncompatibleTexturing", "LAUNCH_INCOMPATIBLE_TEXTURING", "",
     "launch uses incompatible texturing mode",
     "the kernel's texturing mode does not fit", kTexture},
    {704, "PeerAccessAlreadyEnabled", "PEER_ACCESS_ALREADY_ENABLED",
     "PeerAccessAlreadyEnabled", "peer access is already enabled",
     "peer access was enabled twice", kPeer},
    {705, "PeerAccessNotEnabled", "PEER_ACCESS_NOT_ENABLED",
     "PeerAccessNotEnabled", "peer access has not been enabled",
     "peer access was never enabled", kPeer},
    {708, "SetOnActiveProcess", "PRIMARY_CONTEXT_ACTIVE", "SetOnActiveProcess",
     "cannot set while device is active in this process",
     "the setting cannot change once the device is in use", kOrder},
    {709, "ContextIsDestroyed", "CONTEXT_IS_DESTROYED", "ContextIsDestroyed",
     "context is destroyed", "the context no longer exists", kContext},
    {710, "Assert", "ASSERT", "Assert", "device-side assert triggered",
     "an assertion failed inside a kernel", kAssert},
    {711, "TooManyPeers", "TOO_MANY_PEERS", "",
     "peer mapping resources exhausted", "there are too many peers", kPeer},
    {712, "HostMemoryAlreadyRegistered", "HOST_MEMORY_ALREADY_REGISTERED",
     "HostMemoryAlreadyRegistered",
     "part or all of the requested memory range is already mapped",
     "host memory was pinned twice", kOrder},
    {713, "HostMemoryNotRegistered", "HOST_MEMORY_NOT_REGISTERED",
     "HostMemoryNotRegistered",
     "pointer does not correspond to a registered memory region",
     "the host memory was never pinned", kOrder},
    {714, "HardwareStackError", "HARDWARE_STACK_ERROR", "",
     "hardware stack error", "a kernel overflowed or corrupted its stack",
     kFault},
    {715, "IllegalInstruction", "ILLEGAL_INSTRUCTION", "",
     "an illegal instruction was encountered",
     "a kernel ran an invalid instruction", kFault},
    {716, "MisalignedAddress", "MISALIGNED_ADDRESS", "", "misaligned address",
     "a kernel used an unaligned address", kFault},
    {717, "InvalidAddressSpace", "INVALID_ADDRESS_SPACE", "",
     "operation not supported on global/shared address space",
     "a kernel used an address in the wrong memory space", kFault},
    {718, "InvalidPc", "INVALID_PC", "", "invalid program counter",
     "a kernel jumped to an invalid address", kFault},
    {719, "LaunchFailure", "LAUNCH_FAILED", "LaunchFailure",
     "unspecified launch failure", "a kernel crashed", kFault},
    {720, "CooperativeLaunchTooLarge", "COOPERATIVE_LAUNCH_TOO_LARGE",
     "CooperativeLaunchTooLarge", "too many blocks in cooperative launch",
     "a cooperative launch has more blocks than fit at once", kLaunch},
    {721, "TensorMemoryLeak", "TENSOR_MEMORY_LEAK", "",
     "tensor memory not completely freed",
     "a kernel ended without freeing its tensor memory", kFault},
    {800, "NotPermitted", "NOT_PERMITTED", "", "operation not permitted",
     "the operation is not allowed", kSystem},
    {801, "NotSupported", "NOT_SUPPORTED", "NotSupported",
     "operation not supported", "the operation is not available here",
     kUnsupported},
    {802, "SystemNotReady", "SYSTEM_NOT_READY", "",
     "system not yet initialized", "the system is not ready for GPU work",
     kFabric},
    {803, "SystemDriverMismatch", "SYSTEM_DRIVER_MISMATCH", "",
     "system has unsupported display driver / cuda driver combination",
     "the driver's parts have different versions", kMismatch},
    {804, "CompatNotSupportedOnDevice", "COMPAT_NOT_SUPPORTED_ON_DEVICE", "",
     "forward compatibility was attempted on non supported HW",
     "this GPU cannot use the forward-compatibility driver", kMismatch},
    {805, "MpsConnectionFailed", "MPS_CONNECTION_FAILED", "",
     "MPS client failed to connect to the MPS control daemon or the MPS server",
     "the MPS server cannot be reached", kMps},
    {806, "MpsRpcFailure", "MPS_RPC_FAILURE", "",
     "the remote procedural call between the MPS server and the MPS client "
     "failed",
     "a call to the MPS server failed", kMps},
    {807, "MpsServerNotReady", "MPS_SERVER_NOT_READY", "",
     "MPS server is not ready to accept new MPS client requests",
     "the MPS server is not ready", kMps},
    {808, "MpsMaxClientsReached", "MPS_MAX_CLIENTS_REACHED", "",
     "the hardware resources required to create MPS client have been exhausted",
     "MPS has no room for another client", kMps},
    {809, "MpsMaxConnectionsReached", "MPS_MAX_CONNECTIONS_REACHED", "",
     "the hardware resources required to support device connections have been "
     "exhausted",
     "MPS has no room for another connection", kMps},
    {810, "MpsClientTerminated", "MPS_CLIENT_TERMINATED", "",
     "the MPS client has been terminated by the server",
     "the MPS server ended this client", kMps},
    {811, "CdpNotSupported", "CDP_NOT_SUPPORTED", "",
     "is using CUDA Dynamic Parallelism, but the current configuration, like "
     "MPS, does not support it",
     "nested launches are not allowed in this configuration", kNested},
    {812, "CdpVersionMismatch", "CDP_VERSION_MISMATCH", "",
     "unsupported interaction between different versions of CUDA Dynamic "
     "Parallelism",
     "two versions of nested launching were mixed", kNested},
    {900, "StreamCaptureUnsupported", "STREAM_CAPTURE_UNSUPPORTED",
     "StreamCaptureUnsupported",
     "operation not permitted when stream is capturing",
     "the call is not allowed during graph capture", kCapture},
    {901, "StreamCaptureInvalidated", "STREAM_CAPTURE_INVALIDATED",
     "StreamCaptureInvalidated",
     "operation failed due to a previous error during capture",
     "an earlier error spoiled the capture", kCapture},
    {902, "StreamCaptureMerge", "STREAM_CAPTURE_MERGE", "StreamCaptureMerge",
     "operation would result in a merge of separate capture sequences",
     "two captures would be merged", kCapture},
    {903, "StreamCaptureUnmatched", "STREAM_CAPTURE_UNMATCHED",
     "StreamCaptureUnmatched",
     "capture was not ended in the same stream as it began",
     "the capture began on another stream", kCapture},
    {904, "StreamCaptureUnjoined", "STREAM_CAPTURE_UNJOINED",
     "StreamCaptureUnjoined", "capturing stream has unjoined work",
     "a side stream was not joined before the capture ended", kCapture},
    {905, "StreamCaptureIsolation", "STREAM_CAPTURE_ISOLATION",
     "StreamCaptureIsolation",
     "dependency created on uncaptured work in another stream",
     "captured work depends on work outside the capture", kCapture},
    {906, "StreamCaptureImplicit", "STREAM_CAPTURE_IMPLICIT",
     "StreamCaptureImplicit",
     "operation would make the legacy stream depend on a capturing blocking "
     "stream",
     "the default stream would depend on a capture", kCapture},
    {907, "CapturedEvent", "CAPTURED_EVENT", "CapturedEvent",
     "operation not permitted on an event last recorded in a capturing stream",
     "the event belongs to a capture", kCapture},
    {908, "StreamCaptureWrongThread", "STREAM_CAPTURE_WRONG_THREAD",
     "StreamCaptureWrongThread",
     "attempt to terminate a thread-local capture sequence from another thread",
     "the capture began in another thread", kCapture},
    {909, "Timeout", "TIMEOUT", "", "wait operation timed out",
     "a wait ran out of time", kTimeout},
    {910, "GraphExecUpdateFailure", "GRAPH_EXEC_UPDATE_FAILURE",
     "GraphExecUpdateFailure",
     "the graph update was not performed because it included changes which "
     "violated constraints specific to instantiated graph update",
     "the graph could not be updated", kGraph},
    {911, "ExternalDevice", "EXTERNAL_DEVICE", "",
     "an async error has occured in external entity outside of CUDA",
     "a device outside the GPU reported a fault", kHardware},
    {912, "InvalidClusterSize", "INVALID_CLUSTER_SIZE", "",
     "a kernel launch error has occurred due to cluster misconfiguration",
     "the cluster size is not valid", kLaunch},
    {913, "FunctionNotLoaded", "FUNCTION_NOT_LOADED", "",
     "the function handle is not loaded when calling an API that requires a "
     "loaded function",
     "the kernel is not loaded yet", kOrder},
    {914, "InvalidResourceType", "INVALID_RESOURCE_TYPE", "",
     "one or more resources passed in are not valid resource types for the "
     "operation",
     "a resource is of the wrong type", kArgument},
    {915, "InvalidResourceConfiguration", "INVALID_RESOURCE_CONFIGURATION", "",
     "one or more resources are insufficient or non-applicable for the "
     "operation",
     "the resources do not suit the operation", kArgument},
    {916, "", "KEY_ROTATION", "", "", "rotating an encryption key failed",
     kUnknown},
    {917, "StreamDetached", "STREAM_DETACHED", "",
     "API call not permitted since the green context associated with the "
     "stream has been destroyed",
     "the stream's green context no longer exists", kContext},
    {918, "GraphRecaptureFailure", "GRAPH_RECAPTURE_FAILURE", "",
     "recapturing to the source graph failed and had to be terminated",
     "the graph could not be captured again", kGraph},
    {919, "FabricNotReady", "FABRIC_NOT_READY", "",
     "GPU fabric is not ready within the probe wait budget; application may "
     "retry (see CUDA_FABRIC_INIT_TIMEOUT_MS)",
     "the GPU fabric was not ready in time", kFabric},
    {999, "Unknown", "UNKNOWN", "Unknown", "unknown error",
     "the cause is not known", kUnknown},
    {1052, "", "", "RuntimeMemory", "",
     "a memory call inside the runtime failed", kUnknown},
    {1053, "", "", "RuntimeOther", "", "a call inside the runtime failed",
     kUnknown},
};

struct Term {
  std::string_view placeholder;
  const char* nvidia;
  const char* amd;
};

constexpr Term kTerms[] = {
    {"{blocking}", "CUDA_LAUNCH_BLOCKING=1", "AMD_SERIALIZE_KERNEL=3"},
    {"{smi}", "nvidia-smi", "rocm-smi"},
    {"{visible}", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"},
    {"{architectures}", "TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH"},
    {"CUDA-capable", "CUDA-capable", "ROCm-capable"},
};

std::string worded_for(const Table& table, std::string text) {
  for (const Term& term : kTerms) {
    const std::size_t at = text.find(term.placeholder);
    if (at != std::string::npos) {
      text.replace(
          at, term.placeholder.size(),
          &table == &kHip ? term.amd : term.nvidia);
    }
  }
  return text;
}

}  // namespace

void add_gpu_codes(std::vector<Code>& codes) {
  for (const Row& row : kRows) {
    const auto add = [&](const Table& table, const std::string& prefix,
                         const char* name) {
      if (*name != '\0') {
        codes.push_back(
            {&table, row.number, prefix + name, row.meaning, row.advice.cause,
             worded_for(table, row.advice.fix),
             worded_for(table, row.message)});
      }
    };
    const bool failed = row.number != 0;
    add(kCudaRuntime, failed ? "cudaError" : "cuda", row.runtime_name);
    add(kCudaDriver, failed ? "CUDA_ERROR_" : "CUDA_", row.driver_name);
    add(kHip, failed ? "hipError" : "hip", row.hip_name);
  }
}

}  // namespace uncuda::probe::errors
