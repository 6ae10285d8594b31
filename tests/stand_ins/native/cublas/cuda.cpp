// A driver whose one device is host memory.
#include <cuda.h>
#include <library_types.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <new>

#include "stand_in.h"

namespace {

struct Resource {
  const char* kind;
  const void* address;
  size_t bytes;
};

Resource resources[64];
int resource_count = 0;
int call_count = 0;
thread_local int context_depth = 0;
CUcontext primary = nullptr;
int retained = 0;
// The stream of a product that nobody has waited for, or -1.
intptr_t busy_stream = -1;
constexpr std::align_val_t kAlignment{256};
constexpr size_t kTotalBytes = size_t{8} << 30;

bool is_set_to(const char* variable, const char* value) {
  const char* set = getenv(variable);
  return set != nullptr && strcmp(set, value) == 0;
}

void record(char sign, const char* kind) {
  if (const char* path = getenv("STAND_IN_LOG")) {
    FILE* log = fopen(path, "a");
    fprintf(log, "%d %c%s\n", getpid(), sign, kind);
    fclose(log);
  }
}

float from_e4m3(unsigned code) {
  const int exponent = static_cast<int>(code >> 3 & 15);
  const auto fraction = static_cast<float>(code & 7);
  const float magnitude = exponent == 0 ? ldexpf(fraction, -9)
                                        : ldexpf(8 + fraction, exponent - 10);
  return (code & 127) == 127 ? NAN : code & 128 ? -magnitude : magnitude;
}

// Calls `use` with a value of the C++ type that holds `type`.
auto with_type(int type, auto use) {
  switch (type) {
    case CUDA_R_64F:
      return use(double{});
    case CUDA_R_32F:
      return use(float{});
    case CUDA_R_16F:
      return use(_Float16{});
    case CUDA_R_32I:
      return use(int32_t{});
    default:
      return use(int8_t{});
  }
}

double element(const StandInMatrix& matrix, int row, int column) {
  const auto at = matrix.is_transposed ? column + row * matrix.stride
                                       : row + column * matrix.stride;
  return stand_in_read(matrix.data, at, matrix.type);
}

void store(const StandInMatrix& matrix, int row, int column, double value) {
  with_type(matrix.type, [&]<typename T>(T) {
    static_cast<T*>(const_cast<void*>(
        matrix.data))[row + column * matrix.stride] = static_cast<T>(value);
  });
}

bool fits(const StandInMatrix& matrix, int rows, int columns) {
  const int height = matrix.is_transposed ? columns : rows;
  const int width = matrix.is_transposed ? rows : columns;
  const size_t count = matrix.stride * (width - 1) + height;
  const size_t size = with_type(matrix.type, [](auto it) { return sizeof it; });
  return matrix.stride >= height &&
         stand_in_holds("memory", matrix.data, count * size);
}

}  // namespace

extern "C" {

// The count restarts when it is read.
int stand_in_take_call_count() {
  const int count = call_count;
  call_count = 0;
  return count;
}

int stand_in_outstanding() {
  return resource_count + context_depth;
}

intptr_t stand_in_busy_stream() {
  return busy_stream;
}

bool stand_in_fails(const char* function) {
  if (is_set_to("STAND_IN_CRASH", function)) {
    raise(SIGSEGV);
  }
  char number[16];
  snprintf(number, sizeof number, "%d", ++call_count);
  return is_set_to("STAND_IN_FAIL", function) ||
         is_set_to("STAND_IN_FAIL", number);
}

int stand_in_capability() {
  const char* set = getenv("STAND_IN_CAPABILITY");
  return set != nullptr ? static_cast<int>(strtol(set, nullptr, 10)) : 90;
}

void* stand_in_acquire(const char* kind, size_t bytes) {
  void* resource = memset(operator new(bytes, kAlignment), 0, bytes);
  resources[resource_count++] = {kind, resource, bytes};
  record('+', kind);
  return resource;
}

void stand_in_release(const char* kind, void* resource) {
  for (int at = 0; at < resource_count; ++at) {
    if (resources[at].address == resource &&
        strcmp(resources[at].kind, kind) == 0) {
      resources[at] = resources[--resource_count];
      record('-', kind);
      operator delete(resource, kAlignment);
      return;
    }
  }
  abort();
}

bool stand_in_holds(const char* kind, const void* resource, size_t bytes) {
  for (int at = 0; at < resource_count; ++at) {
    if (resources[at].address == resource) {
      return strcmp(resources[at].kind, kind) == 0 &&
             bytes <= resources[at].bytes;
    }
  }
  return false;
}

double stand_in_read(const void* data, int64_t index, int type) {
  if (type == CUDA_R_8F_E4M3) {
    return from_e4m3(static_cast<const unsigned char*>(data)[index]);
  }
  return with_type(type, [&]<typename T>(T) {
    return static_cast<double>(static_cast<const T*>(data)[index]);
  });
}

bool stand_in_multiply(StandInProduct product) {
  auto& [m, n, k, alpha, beta, a, b, c, d, epilogue, stream] = product;
  if (context_depth == 0 || !fits(a, m, k) || !fits(b, k, n) ||
      !fits(c, m, n) || !fits(d, m, n)) {
    return false;
  }
  if (is_set_to("STAND_IN_PRODUCT", "transposed")) {
    b = {b.data, n, true, b.type};
  } else if (is_set_to("STAND_IN_PRODUCT", "unpadded")) {
    b.stride = k;
  }
  for (int column = 0; column < n; ++column) {
    for (int row = 0; row < m; ++row) {
      double sum = 0;
      for (int inner = 0; inner < k; ++inner) {
        sum += element(a, row, inner) * element(b, inner, column);
      }
      sum = alpha * sum + (beta == 0 ? 0 : beta * element(c, row, column));
      store(d, row, column, epilogue != nullptr ? epilogue(sum) : sum);
    }
  }
  if (is_set_to("STAND_IN_PRODUCT", "nan")) {
    store(d, 0, 0, NAN);
  }
  busy_stream = reinterpret_cast<intptr_t>(stream);
  return true;
}

CUresult cuInit(unsigned) {
  MAY_FAIL(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
  return stand_in_capability() == 0 ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  MAY_FAIL(CUDA_ERROR_INVALID_DEVICE)
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  snprintf(name, size, "Stand-in GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* address, int size, CUdevice) {
  snprintf(address, size, "0000:3B:00.0");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = kTotalBytes;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute key, CUdevice) {
  MAY_FAIL(CUDA_ERROR_INVALID_VALUE)
  *value = 0;
  if (key == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) {
    *value = stand_in_capability() / 10;
  } else if (key == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) {
    *value = stand_in_capability() % 10;
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  MAY_FAIL(CUDA_ERROR_OUT_OF_MEMORY)
  if (retained++ == 0) {
    primary = static_cast<CUcontext>(stand_in_acquire("context", 1));
  }
  *context = primary;
  return CUDA_SUCCESS;
}

// Those that release do so even when they report a failure.
CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  if (--retained <= 0) {
    stand_in_release("context", primary);
  }
  MAY_FAIL(CUDA_ERROR_UNKNOWN)
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  MAY_FAIL(CUDA_ERROR_UNKNOWN)
  *context = context_depth > 0 ? primary : nullptr;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  context_depth = context != nullptr ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  *available = size_t{7} << 30;
  return cuDeviceTotalMem(total, 0);
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = 0;
  return context_depth > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  MAY_FAIL(CUDA_ERROR_UNKNOWN)
  if (!stand_in_holds("context", context, 1)) {
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  ++context_depth;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = primary;
  --context_depth;
  MAY_FAIL(CUDA_ERROR_UNKNOWN)
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  MAY_FAIL(CUDA_ERROR_LAUNCH_FAILED)
  busy_stream = -1;
  return context_depth > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  MAY_FAIL(CUDA_ERROR_OUT_OF_MEMORY)
  if (context_depth == 0 || bytes == 0) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (bytes > kTotalBytes) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *address = reinterpret_cast<CUdeviceptr>(stand_in_acquire("memory", bytes));
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  if (context_depth == 0) {
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  stand_in_release("memory", reinterpret_cast<void*>(address));
  MAY_FAIL(CUDA_ERROR_UNKNOWN)
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  MAY_FAIL(CUDA_ERROR_UNKNOWN)
  if (!stand_in_holds("memory", reinterpret_cast<void*>(to), bytes)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  memcpy(reinterpret_cast<void*>(to), from, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  MAY_FAIL(CUDA_ERROR_UNKNOWN)
  if (!stand_in_holds("memory", reinterpret_cast<void*>(from), bytes)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  memcpy(to, reinterpret_cast<void*>(from), bytes);
  return CUDA_SUCCESS;
}
}
