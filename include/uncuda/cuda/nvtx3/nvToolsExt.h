// NVTX's marks and ranges. As when no profiler is attached, they do nothing. It
// compiles as C.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NVTX_VERSION 3
#define NVTX_SUCCESS 0
#define NVTX_NO_PUSH_POP_TRACKING (-2)
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE ((uint16_t)sizeof(nvtxEventAttributes_t))

typedef uint64_t nvtxRangeId_t;
typedef struct nvtxDomainRegistration_st* nvtxDomainHandle_t;
typedef struct nvtxStringRegistration_st* nvtxStringHandle_t;

typedef enum nvtxColorType_t {
  NVTX_COLOR_UNKNOWN,
  NVTX_COLOR_ARGB
} nvtxColorType_t;

typedef enum nvtxMessageType_t {
  NVTX_MESSAGE_UNKNOWN,
  NVTX_MESSAGE_TYPE_ASCII,
  NVTX_MESSAGE_TYPE_UNICODE,
  NVTX_MESSAGE_TYPE_REGISTERED,
} nvtxMessageType_t;

typedef enum nvtxPayloadType_t {
  NVTX_PAYLOAD_UNKNOWN,
  NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
  NVTX_PAYLOAD_TYPE_INT64,
  NVTX_PAYLOAD_TYPE_DOUBLE,
  NVTX_PAYLOAD_TYPE_UNSIGNED_INT32,
  NVTX_PAYLOAD_TYPE_INT32,
  NVTX_PAYLOAD_TYPE_FLOAT,
} nvtxPayloadType_t;

typedef union nvtxMessageValue_t {
  const char* ascii;
  const wchar_t* unicode;
  nvtxStringHandle_t registered;
} nvtxMessageValue_t;

typedef struct nvtxEventAttributes_v2 {
  uint16_t version;
  uint16_t size;
  uint32_t category;
  int32_t colorType;
  uint32_t color;
  int32_t payloadType;
  int32_t reserved0;
  union payload_t {
    uint64_t ullValue;
    int64_t llValue;
    double dValue;
    uint32_t uiValue;
    int32_t iValue;
    float fValue;
  } payload;
  int32_t messageType;
  nvtxMessageValue_t message;
} nvtxEventAttributes_v2, nvtxEventAttributes_t;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define UNCUDA_GIVES(Result, value, name, ...)   \
  static inline Result nvtx##name(__VA_ARGS__) { \
    return value;                                \
  }
#define UNCUDA_IGNORES(name, ...) UNCUDA_GIVES(void, , name, __VA_ARGS__)
#define UNCUDA_NESTS(name, ...) \
  UNCUDA_GIVES(int, NVTX_NO_PUSH_POP_TRACKING, name, __VA_ARGS__)
#define UNCUDA_WITH_TEXT(W, Text)                                    \
  UNCUDA_IGNORES(Mark##W, Text text)                                 \
  UNCUDA_NESTS(RangePush##W, Text text)                              \
  UNCUDA_GIVES(nvtxRangeId_t, 0, RangeStart##W, Text text)           \
  UNCUDA_GIVES(nvtxDomainHandle_t, 0, DomainCreate##W, Text text)    \
  UNCUDA_GIVES(                                                      \
      nvtxStringHandle_t, 0, DomainRegisterString##W,                \
      nvtxDomainHandle_t domain, Text text)                          \
  UNCUDA_IGNORES(                                                    \
      DomainNameCategory##W, nvtxDomainHandle_t domain, uint32_t id, \
      Text text)                                                     \
  UNCUDA_IGNORES(NameCategory##W, uint32_t id, Text text)            \
  UNCUDA_IGNORES(NameOsThread##W, uint32_t id, Text text)            \
  UNCUDA_IGNORES(NameCudaDevice##W, int id, Text text)               \
  UNCUDA_IGNORES(NameCudaStream##W, const void* stream, Text text)   \
  UNCUDA_IGNORES(NameCudaEvent##W, const void* event, Text text)

UNCUDA_WITH_TEXT(A, const char*)
UNCUDA_WITH_TEXT(W, const wchar_t*)
UNCUDA_WITH_TEXT(, const char*)
UNCUDA_IGNORES(Initialize, const void* unused)
UNCUDA_IGNORES(MarkEx, const nvtxEventAttributes_t* event)
UNCUDA_NESTS(RangePushEx, const nvtxEventAttributes_t* event)
UNCUDA_NESTS(RangePop, void)
UNCUDA_GIVES(nvtxRangeId_t, 0, RangeStartEx, const nvtxEventAttributes_t* event)
UNCUDA_IGNORES(RangeEnd, nvtxRangeId_t range)
UNCUDA_IGNORES(
    DomainMarkEx, nvtxDomainHandle_t domain, const nvtxEventAttributes_t* event)
UNCUDA_NESTS(
    DomainRangePushEx, nvtxDomainHandle_t domain,
    const nvtxEventAttributes_t* event)
UNCUDA_NESTS(DomainRangePop, nvtxDomainHandle_t domain)
UNCUDA_GIVES(
    nvtxRangeId_t, 0, DomainRangeStartEx, nvtxDomainHandle_t domain,
    const nvtxEventAttributes_t* event)
UNCUDA_IGNORES(DomainRangeEnd, nvtxDomainHandle_t domain, nvtxRangeId_t range)
UNCUDA_IGNORES(DomainDestroy, nvtxDomainHandle_t domain)

#undef UNCUDA_WITH_TEXT
#undef UNCUDA_NESTS
#undef UNCUDA_IGNORES
#undef UNCUDA_GIVES
#pragma GCC diagnostic pop
