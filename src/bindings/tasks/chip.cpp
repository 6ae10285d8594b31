#include <nanobind/stl/string.h>
#include <uncuda/tasks/chip_worker.h>

#include "bindings/tasks/parts.h"
#include "bindings/tasks/python_calls.h"
#include "bindings/tasks/types.h"

namespace uncuda::bindings {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using namespace tasks;

// Python's ChipGraph.
struct Captured {
  ChipGraph graph;
  std::vector<Owner> owners;
};

const void* pointer(std::uintptr_t address, const char* name) {
  if (address == 0) {
    throw std::runtime_error(std::string(name) + " is a null address");
  }
  return reinterpret_cast<const void*>(address);
}

// By value: without the GIL, another thread may change the originals.
void run(
    ChipWorker& self, const void* callable, ChipStorageTaskArgs args,
    ChipCallConfig config) {
  const nb::gil_scoped_release released;
  self.run(callable, args, config, check_signals);
}

void require_device(const ChipWorker& self) {
  if (!self.device_set()) {
    self.check(nullptr, {});
  }
}

}  // namespace

void bind_chip(nb::module_& module) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  const nb::class_<Captured> graph(module, "ChipGraph");
  nb::class_<ChipWorker>(module, "_ChipWorker")
      .def(nb::init<>())
      .def(
          "init", &ChipWorker::init, "host_lib_path"_a = "",
          "aicpu_path"_a = "", "aicore_path"_a = "",
          "sim_context_lib_path"_a = "", WithoutGil())
      .def("set_device", &ChipWorker::set_device, "device_id"_a, WithoutGil())
      .def("reset_device", &ChipWorker::reset_device, WithoutGil())
      .def("finalize", &ChipWorker::finalize, WithoutGil())
      .def_prop_ro("initialized", &ChipWorker::initialized)
      .def_prop_ro("device_set", &ChipWorker::device_set)
      .def_prop_ro("device_id", &ChipWorker::device_id)
      .def_prop_ro("last_output_dir", &ChipWorker::last_output_dir)
      .def(
          "run",
          [](ChipWorker& self, const ChipCallable& callable,
             const ChipArgs& args, const ChipCallConfig& config) {
            // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
            const std::vector<Owner> kept = args.owners;
            run(self, callable.buffer_ptr(), args.storage, config);
          },
          "callable"_a, "args"_a, "config"_a)
      .def(
          "run_raw",
          [](ChipWorker& self, std::uintptr_t callable, std::uintptr_t args,
             int block_dim, int threads, bool profiles, bool dumps) {
            require_device(self);
            run(self, pointer(callable, "callable"),
                *static_cast<const ChipStorageTaskArgs*>(pointer(args, "args")),
                {block_dim, threads, profiles, dumps});
          },
          "callable"_a, "args"_a, "block_dim"_a = 1, "aicpu_thread_num"_a = 3,
          "enable_profiling"_a = false, "enable_dump_tensor"_a = false)
      .def(
          "run_from_blob",
          [](ChipWorker& self, std::uintptr_t callable, std::uintptr_t blob,
             int block_dim, int threads, bool profiles, bool dumps) {
            require_device(self);
            run(self, pointer(callable, "callable"),
                chip_args_from_blob(pointer(blob, "blob_ptr")),
                {block_dim, threads, profiles, dumps});
          },
          "callable"_a, "blob_ptr"_a, "block_dim"_a = 1,
          "aicpu_thread_num"_a = 3, "enable_profiling"_a = false,
          "enable_dump_tensor"_a = false)
      .def(
          "capture",
          [](ChipWorker& self, const ChipCallable& callable,
             const ChipArgs& args, ChipCallConfig config) {
            const ChipStorageTaskArgs storage = args.storage;
            Captured captured{nullptr, args.owners};
            {
              const nb::gil_scoped_release released;
              captured.graph = self.capture(
                  callable.buffer_ptr(), storage, config, check_signals);
            }
            return captured;
          },
          "callable"_a, "args"_a, "config"_a)
      .def(
          "replay",
          [](ChipWorker& self, const Captured& captured) {
            self.replay(captured.graph, check_signals);
          },
          "graph"_a, WithoutGil());
}

}  // namespace uncuda::bindings
