// Gives `tensor.type()` the method that the translator renames `is_cuda` to.
#pragma once
#pragma GCC system_header

// What torch's header includes, and must not see the macro.
#include <ATen/core/DeprecatedTypePropertiesRegistry.h>
#include <ATen/core/Generator.h>
#include <c10/core/Backend.h>
#include <c10/core/Layout.h>
#include <c10/core/ScalarType.h>
#include <c10/core/Storage.h>
#include <c10/core/TensorOptions.h>

#define is_cuda()                              \
  is_privateuseone() const {                   \
    return device_type() == c10::kPrivateUse1; \
  }                                            \
  bool is_cuda()
#include_next <ATen/core/DeprecatedTypeProperties.h>
#undef is_cuda
