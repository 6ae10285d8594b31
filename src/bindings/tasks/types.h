// The C++ types behind Python's ContinuousTensor and ChipStorageTaskArgs. The
// other types of <uncuda/tasks/types.h>, and ChipWorker, are bound as they are.
#pragma once

#include <nanobind/nanobind.h>
#include <uncuda/tasks/types.h>

namespace uncuda::bindings {

// Python's ContinuousTensor: a descriptor, or a live reference into a list.
struct TensorHandle {
  tasks::ContinuousTensor& get();
  tasks::Owner& owner();

  tasks::ContinuousTensor value = {};
  tasks::Owner value_owner = {};
  // By index, because a list moves its descriptors as it grows.
  nanobind::object list = {};
  std::size_t index = 0;
};

// Python's ChipStorageTaskArgs.
struct ChipArgs {
  tasks::ChipStorageTaskArgs storage;
  std::vector<tasks::Owner> owners;
};

// A descriptor without data. A shape that does not fit is a ValueError.
tasks::ContinuousTensor tensor_of_shape(
    nanobind::handle shape, tasks::DataType dtype);

}  // namespace uncuda::bindings
