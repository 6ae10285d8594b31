// The vendors' error codes, with what each means and what to do about it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace uncuda::probe::errors {

struct Table {
  const char* key;
  const char* title;
  // Where the names and numbers come from. The explanations are ours.
  const char* source;
};

inline constexpr Table kCudaRuntime{
    "cuda-runtime", "CUDA runtime", "driver_types.h of CUDA 13"};
inline constexpr Table kCudaDriver{
    "cuda-driver", "CUDA driver", "cuda.h of CUDA 13"};
inline constexpr Table kHip{"hip", "HIP", "hipGetErrorName of HIP 5.2"};
inline constexpr Table kCublas{"cublas", "cuBLAS", "cublas_api.h of CUDA 13"};
inline constexpr Table kAscend{
    "ascend", "Ascend runtime",
    "rt_error_codes.h of CANN, and NPUErrorCodes.h of torch_npu"};
inline constexpr Table kTorchNpu{
    "torch-npu", "torch_npu", "utils/_error_code.py of torch_npu"};

struct Advice {
  const char* cause;
  const char* fix;
};

struct Code {
  const Table* table;
  int number;
  // Empty if the source gives none.
  std::string name;
  std::string meaning;
  std::string cause;
  std::string fix;
  // The vendor's text, by which a log is matched. May be empty.
  std::string message = {};  // NOLINT(readability-redundant-member-init)
};

void add_gpu_codes(std::vector<Code>& codes);
void add_cublas_codes(std::vector<Code>& codes);
void add_ascend_codes(std::vector<Code>& codes);
void add_torch_npu_codes(std::vector<Code>& codes);

const std::vector<Code>& all_codes();

// These give null for an unknown code. Text must be in lower case.
const Code* find_number(const Table& table, int number);
const Code* find_name(std::string_view name);
// The longest of the table's messages that the text starts with.
const Code* find_message(const Table& table, std::string_view text);

// Whatever a user typed: a number, a name, or a message. A number or a bare
// message can be in several tables.
std::vector<const Code*> look_up(std::string_view query);

std::string in_lower_case(std::string_view text);

}  // namespace uncuda::probe::errors
