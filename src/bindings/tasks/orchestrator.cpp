#include <nanobind/stl/vector.h>
#include <uncuda/tasks/dist_worker.h>

#include "bindings/tasks/parts.h"
#include "bindings/tasks/types.h"

namespace uncuda::bindings {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using namespace tasks;

// With references of their own: the caller's sequence may hold none, or change
// while the submit waits.
using Members = std::vector<nb::object>;

DistSubmitResult submit_group(
    DistOrchestrator& self, WorkerType type, std::uint64_t callable,
    const Members& given, const ChipCallConfig& config) {
  std::vector<TaskArgs*> members;
  members.reserve(given.size());
  for (const nb::object& member : given) {
    if (!nb::isinstance<TaskArgs>(member)) {
      throw nb::type_error(
          nb::str("args_list holds TaskArgs, not {!r}").format(member).c_str());
    }
    members.push_back(nb::cast<TaskArgs*>(member));
  }
  return self.submit_group(type, callable, members, config);
}

}  // namespace

void bind_orchestrator(nb::module_& module) {
  using Self = DistOrchestrator;
  nb::class_<DistSubmitResult>(module, "DistSubmitResult")
      .def_ro("task_slot", &DistSubmitResult::task_slot);
  nb::class_<Self>(module, "DistOrchestrator")
      .def(
          "submit_next_level",
          [](Self& self, std::uint64_t callable, TaskArgs& args,
             const ChipCallConfig& config) {
            return self.submit(WorkerType::NEXT_LEVEL, callable, args, config);
          },
          "callable"_a, "args"_a, "config"_a)
      .def(
          "submit_sub",
          [](Self& self, std::int32_t id, TaskArgs& args) {
            return self.submit(WorkerType::SUB, id, args);
          },
          "callable_id"_a, "args"_a)
      .def(
          "submit_next_level_group",
          [](Self& self, std::uint64_t callable, const Members& members,
             const ChipCallConfig& config) {
            return submit_group(
                self, WorkerType::NEXT_LEVEL, callable, members, config);
          },
          "callable"_a, "args_list"_a, "config"_a)
      .def(
          "submit_sub_group",
          [](Self& self, std::int32_t id, const Members& members) {
            return submit_group(self, WorkerType::SUB, id, members, {});
          },
          "callable_id"_a, "args_list"_a)
      .def(
          "alloc",
          [](Self& self, nb::handle shape, DataType dtype) {
            const ContinuousTensor tensor =
                self.alloc(tensor_of_shape(shape, dtype));
            return TensorHandle{tensor, heaps_at(tensor.data)};
          },
          "shape"_a, "dtype"_a)
      .def("scope_begin", &Self::scope_begin)
      .def("scope_end", &Self::scope_end)
      .def("_scope_begin", &Self::scope_begin)
      .def("_scope_end", &Self::scope_end)
      .def("_drain", &Self::drain);
}

}  // namespace uncuda::bindings
