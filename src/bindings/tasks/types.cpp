#include "bindings/tasks/types.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/tasks/parts.h"

namespace uncuda::bindings {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using namespace tasks;

std::size_t checked(std::int64_t index, std::size_t count, const char* what) {
  if (index < 0 || static_cast<std::size_t>(index) >= count) {
    throw nb::index_error((std::string(what) + " index out of range").c_str());
  }
  return index;
}

void bind_enums(nb::module_& module) {
  nb::enum_<DataType> dtypes(module, "DataType");
  for (auto dtype = DataType::FLOAT32; get_element_size(dtype) != 0;
       dtype = static_cast<DataType>(static_cast<int>(dtype) + 1)) {
    dtypes.value(get_dtype_name(dtype), dtype);
  }
  nb::enum_<TensorArgType>(module, "TensorArgType")
      .value("INPUT", TensorArgType::INPUT)
      .value("OUTPUT", TensorArgType::OUTPUT)
      .value("INOUT", TensorArgType::INOUT)
      .value("OUTPUT_EXISTING", TensorArgType::OUTPUT_EXISTING)
      .value("NO_DEP", TensorArgType::NO_DEP);
  nb::enum_<ArgDirection>(module, "ArgDirection")
      .value("SCALAR", ArgDirection::SCALAR)
      .value("IN", ArgDirection::IN)
      .value("OUT", ArgDirection::OUT)
      .value("INOUT", ArgDirection::INOUT);
  module.def("get_element_size", &get_element_size, "dtype"_a);
  module.def("get_dtype_name", &get_dtype_name, "dtype"_a);
  module.def("arg_direction_name", &arg_direction_name, "direction"_a);
}

// What the two lists of arguments share. `contents` gives the C++ list.
template <typename List, typename Contents>
nb::class_<List> bind_list(
    nb::module_& module, const char* name, Contents contents) {
  return nb::class_<List>(module, name)
      .def(nb::init<>())
      .def(
          "tensor",
          [=](List& self, std::int64_t i) {
            const std::size_t index =
                checked(i, contents(self).tensor_count(), "tensor");
            return TensorHandle{{}, {}, nb::find(self), index};
          },
          "i"_a)
      .def(
          "scalar",
          [=](List& self, std::int64_t i) {
            return contents(self).scalar(
                checked(i, contents(self).scalar_count(), "scalar"));
          },
          "i"_a)
      .def(
          "tensor_count",
          [=](List& self) { return contents(self).tensor_count(); })
      .def(
          "scalar_count",
          [=](List& self) { return contents(self).scalar_count(); })
      .def("__len__", [=](List& self) {
        return contents(self).tensor_count() + contents(self).scalar_count();
      });
}

void bind_arguments(nb::module_& module) {
  bind_list<TaskArgs>(
      module, "TaskArgs", [](TaskArgs& self) -> auto& { return self; })
      .def(
          "add_tensor",
          [](TaskArgs& self, TensorHandle& t, TensorArgType tag) {
            const ContinuousTensor tensor = t.get();
            self.add_tensor(tensor, tag, t.owner());
          },
          "t"_a, "tag"_a = TensorArgType::INPUT)
      .def("add_scalar", &TaskArgs::add_scalar, "s"_a)
      .def(
          "tag",
          [](TaskArgs& self, std::int64_t i) {
            return self.tag(checked(i, self.tensor_count(), "tag"));
          },
          "i"_a)
      .def(
          "set_tag",
          [](TaskArgs& self, std::int64_t i, TensorArgType tag) {
            self.set_tag(checked(i, self.tensor_count(), "tag"), tag);
          },
          "i"_a, "tag"_a)
      .def("clear", &TaskArgs::clear);

  bind_list<ChipArgs>(
      module, "ChipStorageTaskArgs",
      [](ChipArgs& self) -> auto& { return self.storage; })
      .def(
          "add_tensor",
          [](ChipArgs& self, TensorHandle& t) {
            add_tensor(self.storage, t.get());
            self.owners.push_back(t.owner());
          },
          "t"_a)
      .def(
          "add_scalar",
          [](ChipArgs& self, std::uint64_t s) { add_scalar(self.storage, s); },
          "s"_a)
      .def("clear", [](ChipArgs& self) { self = {}; })
      .def(
          "__ptr__",
          [](ChipArgs& self) {
            return reinterpret_cast<std::uintptr_t>(&self.storage);
          })
      .def_static("sizeof", [] { return sizeof(ChipStorageTaskArgs); });

  nb::class_<ChipCallConfig>(module, "ChipCallConfig")
      .def(nb::init<>())
      .def_rw("block_dim", &ChipCallConfig::block_dim)
      .def_rw("aicpu_thread_num", &ChipCallConfig::aicpu_thread_num)
      .def_rw("enable_profiling", &ChipCallConfig::enable_profiling)
      .def_rw("enable_dump_tensor", &ChipCallConfig::enable_dump_tensor)
      .def("__repr__", [](const ChipCallConfig& self) {
        return nb::str(
                   "ChipCallConfig(block_dim={}, aicpu_thread_num={}, "
                   "enable_profiling={}, enable_dump_tensor={})")
            .format(
                self.block_dim, self.aicpu_thread_num, self.enable_profiling,
                self.enable_dump_tensor);
      });
}

template <typename Kind>
nb::class_<Kind> bind_callable(nb::module_& module, const char* name) {
  return nb::class_<Kind>(module, name)
      .def(
          "sig",
          [](const Kind& self, std::int64_t i) {
            return self.common()
                .signature[checked(i, self.common().sig_count, "sig")];
          },
          "i"_a)
      .def(
          "buffer_ptr",
          [](const Kind& self) {
            return reinterpret_cast<std::uintptr_t>(self.buffer_ptr());
          })
      .def("buffer_size", [](const Kind& self) { return self.buffer_size(); })
      .def_prop_ro(
          "sig_count", [](const Kind& self) { return self.common().sig_count; })
      .def_prop_ro("binary_size", [](const Kind& self) {
        return self.common().binary_size;
      });
}

int child_index(const ChipCallable& self, std::int64_t index) {
  return static_cast<int>(checked(index, self.header().child_count, "child"));
}

void bind_callables(nb::module_& module) {
  using Signature = std::vector<ArgDirection>;
  bind_callable<CoreCallable>(module, "CoreCallable")
      .def_static(
          "build",
          [](const Signature& signature, const nb::bytes& binary) {
            return CoreCallable::build(
                signature, {binary.c_str(), binary.size()});
          },
          "signature"_a, "binary"_a)
      .def("__repr__", [](const CoreCallable& self) {
        return nb::str("CoreCallable(sig_count={}, binary_size={})")
            .format(self.common().sig_count, self.common().binary_size);
      });

  bind_callable<ChipCallable>(module, "ChipCallable")
      .def_static(
          "build",
          [](const Signature& signature, std::string_view func_name,
             const nb::bytes& binary,
             const std::vector<ChipCallable::Child>& children,
             std::string_view config_name) {
            return ChipCallable::build(
                signature, func_name, {binary.c_str(), binary.size()}, children,
                config_name);
          },
          "signature"_a, "func_name"_a, "binary"_a, "children"_a,
          "config_name"_a = "")
      .def_prop_ro(
          "func_name",
          [](const ChipCallable& self) {
            return self.header().func_name.text.data();
          })
      .def_prop_ro(
          "config_name",
          [](const ChipCallable& self) {
            return self.header().config_name.text.data();
          })
      .def_prop_ro(
          "child_count",
          [](const ChipCallable& self) { return self.header().child_count; })
      .def(
          "child_func_id",
          [](const ChipCallable& self, std::int64_t i) {
            return self.header().child_func_ids[child_index(self, i)];
          },
          "i"_a)
      .def(
          "child_offset",
          [](const ChipCallable& self, std::int64_t i) {
            return self.header().child_offsets[child_index(self, i)];
          },
          "i"_a)
      .def(
          "child",
          [](const ChipCallable& self, std::int64_t i) {
            return self.child(child_index(self, i));
          },
          "i"_a)
      .def("__repr__", [](const ChipCallable& self) {
        const ChipCallableHeader& header = self.header();
        return nb::str(
                   "ChipCallable(func_name=\"{}\", config_name=\"{}\", "
                   "sig_count={}, binary_size={}, child_count={})")
            .format(
                header.func_name.text.data(), header.config_name.text.data(),
                header.common.sig_count, header.common.binary_size,
                header.child_count);
      });
}

}  // namespace

void bind_task_types(nb::module_& module) {
  bind_enums(module);
  bind_tensor(module);
  bind_arguments(module);
  bind_callables(module);
}

}  // namespace uncuda::bindings
