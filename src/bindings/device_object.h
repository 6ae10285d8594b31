// Gives torch.device its two views, while it stays the same class.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "redirect/translation.h"

namespace uncuda::bindings {

// `object` must be a torch.device.
redirect::Device& device_in(PyObject* object);

// The CUDA index (perhaps kNoIndex) that a torch.device stands for, if any.
std::optional<redirect::DeviceIndex> cuda_index_of(PyObject* object);

void bind_device_object(nanobind::module_& module);

}  // namespace uncuda::bindings
