// cuBLASLt's handle and descriptors, which only remember what they are given.
#include "kernels/libraries/lt_descriptors.h"

#include <string_view>

struct cublasLtContext {};

namespace {

// Each attribute's size in bytes, by its number. 0 where there is none.
constexpr std::string_view kLayoutSizes = "448884884";
constexpr std::string_view kMatmulSizes =
    "44444444808888840888884881400004444484";
constexpr std::string_view kTransformSizes = "4444";
constexpr std::string_view kPreferenceSizes = "4804044444008";

std::size_t size_in(std::string_view sizes, unsigned number) {
  return number < sizes.size() ? sizes[number] - '0' : 0;
}

cublasStatus_t set_attribute(
    std::uint64_t* words, std::size_t size, unsigned number, const void* value,
    std::size_t given) {
  if (words == nullptr || value == nullptr || size == 0 || given != size) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  std::memcpy(&words[number], value, size);
  return CUBLAS_STATUS_SUCCESS;
}

// Given no room, it tells only the size.
cublasStatus_t get_attribute(
    const std::uint64_t* words, std::size_t size, unsigned number, void* value,
    std::size_t room, std::size_t* written) {
  if (words == nullptr || size == 0 ||
      (room == 0 ? written == nullptr : value == nullptr || room != size)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (room != 0) {
    std::memcpy(value, &words[number], size);
  }
  if (written != nullptr) {
    *written = size;
  }
  return CUBLAS_STATUS_SUCCESS;
}

template <typename Opaque>
cublasStatus_t initialise(Opaque* descriptor, const Opaque& value) {
  if (descriptor == nullptr) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  *descriptor = value;
  return CUBLAS_STATUS_SUCCESS;
}

template <typename Opaque, typename... Arguments>
cublasStatus_t create(
    Opaque** descriptor, cublasStatus_t (*init)(Opaque*, Arguments...),
    Arguments... arguments) {
  return descriptor == nullptr ? CUBLAS_STATUS_INVALID_VALUE
                               : init(*descriptor = new Opaque, arguments...);
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  static cublasLtContext only;
  return initialise(handle, &only);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasLtGetProperty(libraryPropertyType part, int* value) {
  return cublasGetProperty(part, value);
}

size_t cublasLtGetVersion() {
  return CUBLAS_VERSION;
}

size_t cublasLtGetCudartVersion() {
  return cublasGetCudartVersion();
}

const char* cublasLtGetStatusName(cublasStatus_t status) {
  return cublasGetStatusName(status);
}

const char* cublasLtGetStatusString(cublasStatus_t status) {
  return cublasGetStatusString(status);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNCUDA_DESCRIPTOR(name, Attribute, sizes)                              \
  static_assert(sizeof(name##Opaque_t) == 8 * sizes.size());                   \
  cublasStatus_t name##Destroy(name##_t it) {                                  \
    delete it;                                                                 \
    return CUBLAS_STATUS_SUCCESS;                                              \
  }                                                                            \
  cublasStatus_t name##SetAttribute(                                           \
      name##_t it, Attribute number, const void* value, size_t size) {         \
    return set_attribute(                                                      \
        it ? it->data : nullptr, size_in(sizes, number), number, value, size); \
  }                                                                            \
  cublasStatus_t name##GetAttribute(                                           \
      name##_t it, Attribute number, void* value, size_t room, size_t* size) { \
    return get_attribute(                                                      \
        it ? it->data : nullptr, size_in(sizes, number), number, value, room,  \
        size);                                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)
UNCUDA_DESCRIPTOR(
    cublasLtMatrixLayout, cublasLtMatrixLayoutAttribute_t, kLayoutSizes)
UNCUDA_DESCRIPTOR(
    cublasLtMatmulDesc, cublasLtMatmulDescAttributes_t, kMatmulSizes)
UNCUDA_DESCRIPTOR(
    cublasLtMatrixTransformDesc, cublasLtMatrixTransformDescAttributes_t,
    kTransformSizes)
UNCUDA_DESCRIPTOR(
    cublasLtMatmulPreference, cublasLtMatmulPreferenceAttributes_t,
    kPreferenceSizes)
#undef UNCUDA_DESCRIPTOR

cublasStatus_t cublasLtMatrixLayoutInit(
    cublasLtMatrixLayout_t layout, cudaDataType type, uint64_t rows,
    uint64_t columns, int64_t step) {
  return initialise(
      layout, {{type, CUBLASLT_ORDER_COL, rows, columns,
                static_cast<uint64_t>(step), 1}});
}

cublasStatus_t cublasLtMatrixLayoutCreate(
    cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
    uint64_t columns, int64_t step) {
  return create(layout, cublasLtMatrixLayoutInit, type, rows, columns, step);
}

cublasStatus_t cublasLtMatmulDescInit(
    cublasLtMatmulDesc_t descriptor, cublasComputeType_t compute,
    cudaDataType scale) {
  cublasLtMatmulDescOpaque_t value{{compute, scale}};
  value.data[CUBLASLT_MATMUL_DESC_FILL_MODE] = CUBLAS_FILL_MODE_FULL;
  value.data[CUBLASLT_MATMUL_DESC_EPILOGUE] = CUBLASLT_EPILOGUE_DEFAULT;
  value.data[CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE] = UINT32_MAX;
  value.data[CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE] = UINT32_MAX;
  return initialise(descriptor, value);
}

cublasStatus_t cublasLtMatmulDescCreate(
    cublasLtMatmulDesc_t* descriptor, cublasComputeType_t compute,
    cudaDataType scale) {
  return create(descriptor, cublasLtMatmulDescInit, compute, scale);
}

cublasStatus_t cublasLtMatrixTransformDescInit(
    cublasLtMatrixTransformDesc_t descriptor, cudaDataType scale) {
  return initialise(descriptor, {{scale}});
}

cublasStatus_t cublasLtMatrixTransformDescCreate(
    cublasLtMatrixTransformDesc_t* descriptor, cudaDataType scale) {
  return create(descriptor, cublasLtMatrixTransformDescInit, scale);
}

cublasStatus_t cublasLtMatmulPreferenceInit(
    cublasLtMatmulPreference_t preference) {
  cublasLtMatmulPreferenceOpaque_t value{};
  value.data[CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK] =
      CUBLASLT_REDUCTION_SCHEME_MASK;
  value.data[CUBLASLT_MATMUL_PREF_IMPL_MASK] = UINT64_MAX;
  for (int matrix = 0; matrix < 4; ++matrix) {
    value.data[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + matrix] = 256;
  }
  return initialise(preference, value);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(
    cublasLtMatmulPreference_t* preference) {
  return create(preference, cublasLtMatmulPreferenceInit);
}
