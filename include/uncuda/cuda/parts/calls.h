// How the runtime's calls are declared, for C and C++.
#pragma once

#include "error_codes.h"
#include "flags.h"
#include "handles.h"

#ifdef __cplusplus
#define UNCUDA_C extern "C"
#define UNCUDA_OR(value) = value
#else
#define UNCUDA_C
#define UNCUDA_OR(value)
#endif

// Kernels may make many of the calls too.
#ifdef __CUDA__
#define UNCUDA_ANYWHERE __attribute__((host, device))
#else
#define UNCUDA_ANYWHERE
#endif

// The engine has them under other symbols, so that they are not mistaken for
// those of a real libcudart in the same process. On macOS a symbol of the
// host's starts with an underscore, which a label must spell out.
#define UNCUDA_QUOTED(text) #text
#define UNCUDA_LABEL(prefix, name) __asm__(UNCUDA_QUOTED(prefix) "uncuda_" name)
#define UNCUDA_SYMBOL(name) UNCUDA_LABEL(__USER_LABEL_PREFIX__, name)
#define UNCUDA_CALL_FOR(Result, name, ...) \
  UNCUDA_C UNCUDA_ANYWHERE Result name(__VA_ARGS__) UNCUDA_SYMBOL(#name)
#define UNCUDA_CALL(name, ...) UNCUDA_CALL_FOR(cudaError_t, name, __VA_ARGS__)
