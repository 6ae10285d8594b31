#include "probe/errors/codes.h"

namespace uncuda::probe::errors {
namespace {

struct Row {
  int number;
  const char* name;
  const char* meaning;
  Advice advice;
};

constexpr Advice kEarlierFault{
    "often an earlier kernel faulted, as on an index out of range",
    "rerun with CUDA_LAUNCH_BLOCKING=1, or on the CPU, to find the first "
    "failing call"};

constexpr Row kRows[] = {
    {0,
     "SUCCESS",
     "the call succeeded",
     {"nothing went wrong", "none is needed"}},
    {1,
     "NOT_INITIALIZED",
     "cuBLAS could not start, or has no handle",
     {"the GPU's memory is full, or an earlier CUDA call failed",
      "free some memory, rerun with CUDA_LAUNCH_BLOCKING=1, and run `uncuda "
      "doctor --compute-check`"}},
    {3,
     "ALLOC_FAILED",
     "cuBLAS could not allocate memory",
     {"the GPU's memory is full, or an earlier kernel faulted",
      "use a smaller batch; if memory is free, rerun with "
      "CUDA_LAUNCH_BLOCKING=1"}},
    {7,
     "INVALID_VALUE",
     "cuBLAS refused an argument",
     {"a size or stride is wrong, or the cuBLAS that loaded is not the one "
      "torch was built for",
      "check the shapes, and take other toolkits off LD_LIBRARY_PATH (on "
      "Windows, PATH)"}},
    {8,
     "ARCH_MISMATCH",
     "the GPU lacks a feature that the call needs",
     {"the GPU is too old for this data type or this cuBLAS",
      "use float32, or a build for an older CUDA"}},
    {11, "MAPPING_ERROR", "cuBLAS could not reach GPU memory", kEarlierFault},
    {13, "EXECUTION_FAILED", "a cuBLAS kernel did not run", kEarlierFault},
    {14, "INTERNAL_ERROR", "an operation inside cuBLAS failed", kEarlierFault},
    {15,
     "NOT_SUPPORTED",
     "cuBLAS has no kernel for this call",
     {"this GPU cannot take the combination of data type, layout and alignment",
      "try float32, contiguous tensors, or sizes that are multiples of 16"}},
    {16,
     "LICENSE_ERROR",
     "a licence check failed",
     {"the feature needs a licence that is absent or has expired",
      "check the licence"}},
};

}  // namespace

void add_cublas_codes(std::vector<Code>& codes) {
  for (const Row& row : kRows) {
    codes.push_back(
        {&kCublas, row.number, std::string("CUBLAS_STATUS_") + row.name,
         row.meaning, row.advice.cause, row.advice.fix});
  }
}

}  // namespace uncuda::probe::errors
