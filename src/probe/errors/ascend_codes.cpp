// The six-digit codes of AscendCL and the runtime below it.
#include "probe/errors/codes.h"

namespace uncuda::probe::errors {
namespace {

constexpr Advice kArgument{
    "the caller passed a bad value, or a resource that was destroyed",
    "rerun with ASCEND_LAUNCH_BLOCKING=1 to find the call, and check its "
    "arguments"};
constexpr Advice kOrdinal{
    "the index is not below the number of visible NPUs, which are numbered "
    "from 0",
    "check ASCEND_RT_VISIBLE_DEVICES and the number of ranks per host"};
constexpr Advice kContext{
    "the thread set no device, or uses a resource of another one",
    "call torch.npu.set_device in each thread and process before using the "
    "NPU"};
constexpr Advice kOrder{
    "calls were made in the wrong order, or twice",
    "check that each resource is set up once, before its use, and released "
    "once"};
constexpr Advice kFile{
    "the file is missing, damaged or not open to this user, or the disk is "
    "full",
    "check its path, contents and permissions, and the free space"};
constexpr Advice kModel{
    "the offline model is damaged, or was made for other inputs or another "
    "CANN",
    "check the inputs, and convert the model again with this CANN's atc"};
constexpr Advice kOperator{
    "CANN has no kernel for this operator with these types and shapes",
    "check them, and that the kernel package for this chip is installed"};
constexpr Advice kInstall{
    "CANN's environment is not set up, or its parts do not match",
    "source CANN's set_env.sh, and run `uncuda doctor --full`"};
constexpr Advice kTool{
    "profiling or dumping is set up wrongly, or twice",
    "check its configuration, and use one such tool at a time"};
constexpr Advice kTimeout{
    "a task hangs, or waits for a rank that has failed or fallen behind",
    "look for an earlier error on every rank"};
constexpr Advice kCapture{
    "code under graph capture synchronised or used another stream",
    "move such calls out of the capture, and join side streams before it ends"};
constexpr Advice kUnsupported{
    "this chip, driver or CANN release lacks the feature",
    "avoid it, or update CANN and the driver together"};
constexpr Advice kMemory{
    "the batch or model is too large, or other processes hold the memory",
    "use a smaller batch or lower precision, and see `npu-smi info`"};
constexpr Advice kOverflow{
    "a value left the range of its type, often float16",
    "use loss scaling, bfloat16 or float32"};
constexpr Advice kDevice{
    "the NPU is busy, faulty or hidden from this user or container",
    "see `npu-smi info`, check access to /dev/davinci*, and run `uncuda doctor "
    "--full`"};
constexpr Advice kExhausted{
    "the processes on this NPU hold too many of them",
    "reuse or release them, and run fewer processes on one NPU"};
constexpr Advice kPending{
    "queued work is still running or has been used up, which need not be a "
    "fault",
    "wait for the stream, and try again"};
constexpr Advice kFault{
    "an operator has a bug or was given bad indices; the error surfaces at a "
    "later call",
    "rerun with ASCEND_LAUNCH_BLOCKING=1 to find the operator, and check its "
    "indices and shapes"};
constexpr Advice kHardware{
    "the NPU, its memory or a link may be faulty",
    "check its health with `npu-smi info`, restart the job on another NPU, and "
    "report a fault that recurs"};
constexpr Advice kInternal{
    "the code does not say; an earlier error may have caused it",
    "read the first error in CANN's log (~/ascend/log), and run `uncuda doctor "
    "--full`"};

struct Row {
  int number;
  // After ACL_ERROR_RT_. Empty for AscendCL's own codes.
  const char* name;
  const char* meaning;
  Advice advice;
};

constexpr Row kRows[] = {
    {100000, "", "a parameter failed its check", kArgument},
    {100001, "", "AscendCL was not started", kOrder},
    {100002, "", "something was started or loaded twice", kOrder},
    {100003, "", "a file is not valid", kFile},
    {100004, "", "a file could not be written", kFile},
    {100005, "", "a file has the wrong size", kFile},
    {100006, "", "a file could not be parsed", kFile},
    {100007, "", "a file lacks a parameter", kFile},
    {100008, "", "a file has a bad parameter", kFile},
    {100009, "", "the dump configuration is not valid", kTool},
    {100010, "", "the profiling configuration is not valid", kTool},
    {100011, "", "no model has that id", kArgument},
    {100012, "", "the model could not be decoded", kModel},
    {100013, "", "the model could not be parsed", kModel},
    {100014, "", "the model could not be read", kFile},
    {100015, "", "the model has the wrong size", kModel},
    {100016, "", "the model lacks a parameter", kModel},
    {100017, "", "the input does not fit the model", kModel},
    {100018, "", "the output does not fit the model", kModel},
    {100019, "", "the model takes no dynamic shapes", kModel},
    {100020, "", "the operator's type does not fit", kOperator},
    {100021, "", "the operator's input does not fit", kOperator},
    {100022, "", "the operator's output does not fit", kOperator},
    {100023, "", "the operator's attributes do not fit", kOperator},
    {100024, "", "the operator was not found", kOperator},
    {100025, "", "an operator could not be loaded", kModel},
    {100026, "", "the data type is not supported", kOperator},
    {100027, "", "the tensor format does not fit", kOperator},
    {100032, "", "no queue has that id", kArgument},
    {100037, "", "AscendCL was shut down twice", kOrder},
    {100039, "", "a stub library was loaded in place of the real one",
     kInstall},
    {100042, "", "profiling is already running", kTool},
    {100043, "", "profiling was not set up", kTool},
    {100044, "", "dumping is already running", kTool},
    {100045, "", "dumping was not set up", kTool},
    {107000, "PARAM_INVALID", "a parameter failed its check", kArgument},
    {107001, "INVALID_DEVICEID", "no NPU has that index", kOrdinal},
    {107002, "CONTEXT_NULL", "the thread has no context", kContext},
    {107003, "STREAM_CONTEXT", "the stream belongs to another context",
     kContext},
    {107004, "MODEL_CONTEXT", "the model belongs to another context", kContext},
    {107005, "STREAM_MODEL", "the stream is not bound to the model", kOrder},
    {107006, "EVENT_TIMESTAMP_INVALID", "the event has no valid time", kOrder},
    {107007, "EVENT_TIMESTAMP_REVERSAL",
     "the events' times are in reverse order", kOrder},
    {107008, "ADDR_UNALIGNED", "an address is not aligned", kArgument},
    {107009, "FILE_OPEN", "a file could not be opened", kFile},
    {107010, "FILE_WRITE", "a file could not be written", kFile},
    {107011, "STREAM_SUBSCRIBE", "the stream is not subscribed, or is twice",
     kOrder},
    {107012, "THREAD_SUBSCRIBE", "the thread is not subscribed, or is twice",
     kOrder},
    {107013, "GROUP_NOT_SET", "no group was set", kOrder},
    {107014, "GROUP_NOT_CREATE", "the group does not exist", kOrder},
    {107015, "STREAM_NO_CB_REG", "the stream has no callback thread", kOrder},
    {107016, "INVALID_MEMORY_TYPE", "the memory type is not valid", kArgument},
    {107017, "INVALID_HANDLE", "a handle is not valid", kArgument},
    {107018, "INVALID_MALLOC_TYPE", "the allocation type is not valid",
     kArgument},
    {107019, "WAIT_TIMEOUT", "a wait ran out of time", kTimeout},
    {107020, "TASK_TIMEOUT", "a task ran out of time", kTimeout},
    {107022, "DEVICE_TASK_ABORT", "the NPU's tasks are being aborted",
     kInternal},
    {107023, "STREAM_ABORT", "the stream is being aborted", kInternal},
    {107024, "CAPTURE_DEPENDENCY",
     "captured work has a dependency that is not allowed", kCapture},
    {107025, "STREAM_UNJOINED", "a side stream was not joined to the capture",
     kCapture},
    {107026, "MODEL_CAPTURED", "the model is being captured", kCapture},
    {107027, "STREAM_CAPTURED", "the stream is being captured", kCapture},
    {107028, "EVENT_CAPTURED", "the event belongs to a capture", kCapture},
    {107029, "STREAM_NOT_CAPTURED", "the stream is not being captured",
     kCapture},
    {107030, "CAPTURE_MODE_NOT_SUPPORT",
     "the call is not allowed during capture", kCapture},
    {107031, "STREAM_CAPTURE_IMPLICIT",
     "the capture would depend on the default stream", kCapture},
    {107036, "STREAM_CAPTURE_UNMATCHED", "the capture began on another stream",
     kCapture},
    {148047, "", "two profiling interfaces were mixed", kTool},
    {148049, "", "ASCEND_OPP_PATH is unset or wrong", kInstall},
    {148050, "", "the operator takes no dynamic shapes", kOperator},
    {148051, "", "a dependent resource is still held", kOrder},
    {200000, "", "memory could not be allocated", kMemory},
    {200001, "", "the call is not available", kUnsupported},
    {200002, "", "the device is not valid", kOrdinal},
    {200003, "", "an address is not aligned", kArgument},
    {200004, "", "the resources do not belong together", kContext},
    {200005, "", "a handle is not valid", kArgument},
    {200006, "", "the feature is not available", kUnsupported},
    {200007, "", "the profiling configuration is not supported", kTool},
    {207000, "FEATURE_NOT_SUPPORT", "the feature is not available",
     kUnsupported},
    {207001, "MEMORY_ALLOCATION", "memory could not be allocated", kMemory},
    {207002, "MEMORY_FREE", "memory could not be freed", kArgument},
    {207003, "AICORE_OVER_FLOW", "arithmetic overflowed on an AI Core",
     kOverflow},
    {207004, "NO_DEVICE", "the NPU is not available", kDevice},
    {207005, "RESOURCE_ALLOC_FAIL", "resources could not be allocated",
     kExhausted},
    {207006, "NO_PERMISSION", "the operation is not permitted", kDevice},
    {207007, "NO_EVENT_RESOURCE", "no events are left", kExhausted},
    {207008, "NO_STREAM_RESOURCE", "no streams are left", kExhausted},
    {207009, "NO_NOTIFY_RESOURCE", "no notify objects are left", kExhausted},
    {207010, "NO_MODEL_RESOURCE", "no model slots are left", kExhausted},
    {207011, "NO_CDQ_RESOURCE", "no CDQ resources are left", kExhausted},
    {207012, "OVER_LIMIT", "resources are over their limit", kExhausted},
    {207013, "QUEUE_EMPTY", "the queue holds nothing", kPending},
    {207014, "QUEUE_FULL", "the queue has no room", kPending},
    {207015, "REPEATED_INIT", "something was started twice", kOrder},
    {207016, "AIVEC_OVER_FLOW", "arithmetic overflowed on a vector core",
     kOverflow},
    {207017, "OVER_FLOW", "arithmetic overflowed", kOverflow},
    {207018, "DEVICE_OOM", "the NPU's memory is used up", kMemory},
    {300000, "", "storage is used up", kFile},
    {500000, "", "an unknown internal fault", kInternal},
    {500001, "", "AscendCL failed internally", kInternal},
    {500002, "", "the graph engine failed internally", kInternal},
    {500003, "", "the runtime failed internally", kInternal},
    {500004, "", "the driver failed internally", kDevice},
    {500005, "", "profiling failed internally", kTool},
    {507000, "INTERNAL_ERROR", "the host's runtime failed internally",
     kInternal},
    {507001, "TS_ERROR", "the NPU's task scheduler failed internally",
     kInternal},
    {507002, "STREAM_TASK_FULL", "the stream's task queue has no room",
     kPending},
    {507003, "STREAM_TASK_EMPTY", "the stream has no tasks", kPending},
    {507004, "STREAM_NOT_COMPLETE", "the stream has not finished", kPending},
    {507005, "END_OF_SEQUENCE", "the AI CPU has finished its tasks", kPending},
    {507006, "EVENT_NOT_COMPLETE", "the event has not happened yet", kPending},
    {507007, "CONTEXT_RELEASE_ERROR", "a context could not be released",
     kInternal},
    {507008, "SOC_VERSION", "the chip's version could not be read", kInstall},
    {507009, "TASK_TYPE_NOT_SUPPORT", "this kind of task is not available",
     kUnsupported},
    {507010, "LOST_HEARTBEAT", "the NPU's task scheduler stopped answering",
     kHardware},
    {507011, "MODEL_EXECUTE", "the model failed while running", kFault},
    {507012, "REPORT_TIMEOUT", "waiting for a callback ran out of time",
     kTimeout},
    {507013, "SYS_DMA", "a DMA copy failed", kFault},
    {507014, "AICORE_TIMEOUT", "an AI Core task ran out of time", kTimeout},
    {507015, "AICORE_EXCEPTION", "an operator crashed on an AI Core", kFault},
    {507016, "AICORE_TRAP_EXCEPTION", "an operator trapped on an AI Core",
     kFault},
    {507017, "AICPU_TIMEOUT", "an AI CPU task ran out of time", kTimeout},
    {507018, "AICPU_EXCEPTION", "an operator crashed on the AI CPU", kFault},
    {507019, "AICPU_DATADUMP_RSP_ERR",
     "the AI CPU answered a dump request wrongly", kInternal},
    {507020, "AICPU_MODEL_RSP_ERR",
     "the AI CPU answered a model request wrongly", kInternal},
    {507021, "PROFILING_ERROR", "profiling failed", kTool},
    {507022, "IPC_ERROR", "communication between processes failed", kInternal},
    {507023, "MODEL_ABORT_NORMAL", "the model exited", kInternal},
    {507024, "KERNEL_UNREGISTERING", "the kernel is being removed", kOrder},
    {507025, "RINGBUFFER_NOT_INIT", "the ring buffer was not set up", kOrder},
    {507026, "RINGBUFFER_NO_DATA", "the ring buffer holds nothing", kPending},
    {507027, "KERNEL_LOOKUP", "the kernel was not found", kOperator},
    {507028, "KERNEL_DUPLICATE", "a kernel was registered twice", kOrder},
    {507029, "DEBUG_REGISTER_FAIL", "debugging could not be registered",
     kInternal},
    {507030, "DEBUG_UNREGISTER_FAIL", "debugging could not be unregistered",
     kInternal},
    {507031, "LABEL_CONTEXT", "the label belongs to another context", kContext},
    {507032, "PROGRAM_USE_OUT", "too many programs are registered", kExhausted},
    {507033, "DEV_SETUP_ERROR", "the NPU failed to start", kDevice},
    {507034, "VECTOR_CORE_TIMEOUT", "a vector core task ran out of time",
     kTimeout},
    {507035, "VECTOR_CORE_EXCEPTION", "an operator crashed on a vector core",
     kFault},
    {507036, "VECTOR_CORE_TRAP_EXCEPTION",
     "an operator trapped on a vector core", kFault},
    {507037, "CDQ_BATCH_ABNORMAL", "runtime resources could not be allocated",
     kExhausted},
    {507038, "DIE_MODE_CHANGE_ERROR", "the die mode cannot change", kOrder},
    {507039, "DIE_SET_ERROR", "a die was chosen in single-die mode", kOrder},
    {507040, "INVALID_DIEID", "no die has that id", kArgument},
    {507041, "DIE_MODE_NOT_SET", "no die mode was set", kOrder},
    {507042, "AICORE_TRAP_READ_OVERFLOW", "an AI Core read out of bounds",
     kFault},
    {507043, "AICORE_TRAP_WRITE_OVERFLOW", "an AI Core wrote out of bounds",
     kFault},
    {507044, "VECTOR_CORE_TRAP_READ_OVERFLOW",
     "a vector core read out of bounds", kFault},
    {507045, "VECTOR_CORE_TRAP_WRITE_OVERFLOW",
     "a vector core wrote out of bounds", kFault},
    {507046, "STREAM_SYNC_TIMEOUT", "waiting for a stream ran out of time",
     kTimeout},
    {507047, "EVENT_SYNC_TIMEOUT", "waiting for an event ran out of time",
     kTimeout},
    {507048, "FFTS_PLUS_TIMEOUT", "an FFTS+ task ran out of time", kTimeout},
    {507049, "FFTS_PLUS_EXCEPTION", "an FFTS+ task crashed", kFault},
    {507050, "FFTS_PLUS_TRAP_EXCEPTION", "an FFTS+ task trapped", kFault},
    {507051, "SEND_MSG", "a message to the NPU could not be sent", kInternal},
    {507052, "COPY_DATA", "data could not be copied", kInternal},
    {507053, "DEVICE_MEM_ERROR", "the NPU's memory had an error", kHardware},
    {507054, "HBM_MULTI_BIT_ECC_ERROR", "HBM had an error in several bits",
     kHardware},
    {507055, "SUSPECT_DEVICE_MEM_ERROR",
     "the NPU's memory may have had an error", kHardware},
    {507056, "LINK_ERROR", "a link failed", kHardware},
    {507057, "SUSPECT_REMOTE_ERROR", "another device may have failed",
     kInternal},
    {507899, "DRV_INTERNAL_ERROR", "the driver failed internally", kDevice},
    {507900, "AICPU_INTERNAL_ERROR", "the AI CPU failed internally", kInternal},
    {507901, "SOCKET_CLOSE", "the host lost its connection to the NPU",
     kInternal},
    {507903, "STREAM_CAPTURE_INVALIDATED",
     "an earlier error spoiled the capture", kCapture},
    {507904, "COMM_OP_RETRY_FAIL", "retrying an HCCL operation failed",
     kInternal},
};

}  // namespace

void add_ascend_codes(std::vector<Code>& codes) {
  for (const Row& row : kRows) {
    const std::string name = row.name;
    codes.push_back(
        {&kAscend, row.number, name.empty() ? name : "ACL_ERROR_RT_" + name,
         row.meaning, row.advice.cause, row.advice.fix});
  }
}

}  // namespace uncuda::probe::errors
