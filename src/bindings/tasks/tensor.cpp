// Python's ContinuousTensor, and what keeps its memory alive.
#include <uncuda/tasks/dist_worker.h>

#include "bindings/tasks/parts.h"
#include "bindings/tasks/types.h"
#include "tasks/host/children.h"

namespace uncuda::bindings {
namespace {

namespace nb = nanobind;
using namespace nb::literals;
using namespace tasks;

// The deleter of an Owner that is a Python object, with the bytes that it owns.
struct PythonOwned {
  void operator()(PyObject* dropped) const {
    if (nb::is_alive() && Py_IsInitialized() != 0) {
      const nb::gil_scoped_acquire gil;
      Py_DECREF(dropped);
    }
  }

  std::uint64_t start;
  std::uint64_t size;
  std::uint32_t protection;
};

TensorHandle make(std::uint64_t data, nb::handle shapes, DataType dtype) {
  TensorHandle made{tensor_of_shape(shapes, dtype), heaps_at(data)};
  made.value.data = data;
  return made;
}

TensorHandle make_owning(
    std::uint64_t data, nb::handle shapes, DataType dtype, nb::handle owner,
    bool is_read_only) {
  TensorHandle made{tensor_of_shape(shapes, dtype)};
  made.value.data = data;
  made.value.protection = is_read_only ? ContinuousTensor::kReadOnly : 0;
  made.value_owner = {
      owner.inc_ref().ptr(),
      PythonOwned{data, made.value.nbytes(), made.value.protection}};
  return made;
}

// It stays read-only unless it is known to have left the memory that is.
void set_data(TensorHandle& self, std::uint64_t data) {
  ContinuousTensor& tensor = self.get();
  const auto* owned = std::get_deleter<PythonOwned>(self.owner());
  Owner heaps = heaps_at(data);
  tensor.data = data;
  if (owned != nullptr) {
    tensor.protection =
        data - owned->start < owned->size ? owned->protection : 0;
  } else if (heaps || data == 0) {
    tensor.protection = 0;
    self.owner() = std::move(heaps);
  }
}

nb::tuple shape_of(TensorHandle& self) {
  const ContinuousTensor& tensor = self.get();
  nb::list shape;
  for (std::uint32_t dim = 0; dim < tensor.ndims; ++dim) {
    shape.append(tensor.shapes.at(dim));
  }
  return nb::tuple(shape);
}

// A descriptor's bytes, for the buffer protocol.
struct TensorBytes {
  explicit TensorBytes(TensorHandle& handle)
      : tensor(handle.get()),
        owner(handle.owner()),
        heaps(heaps_at(tensor.data)) {
    if (tensor.nbytes() == 0) {
      // A buffer needs some address.
      tensor.data = std::max<std::uint64_t>(tensor.data, 1);
    } else if (tensor.data == 0) {
      throw nb::value_error("the tensor has no data");
    } else if (
        tensor.nbytes() > PY_SSIZE_T_MAX ||
        (!owner && !heaps && !is_mapped(tensor.data))) {
      throw nb::value_error(
          "the tensor's memory does not exist, or has been freed");
    }
  }

  static int get_buffer(PyObject* object, Py_buffer* view, int flags) {
    const ContinuousTensor& tensor = nb::inst_ptr<TensorBytes>(object)->tensor;
    return PyBuffer_FillInfo(
        view, object, tensor.data_as<void>(),
        static_cast<Py_ssize_t>(tensor.nbytes()), tensor.is_read_only() ? 1 : 0,
        flags);
  }

  ContinuousTensor tensor;
  Owner owner;
  Owner heaps;
};

void bind_bytes(nb::module_& module) {
  static const PyType_Slot kSlots[] = {
      {Py_bf_getbuffer, reinterpret_cast<void*>(&TensorBytes::get_buffer)}, {}};
  nb::class_<TensorBytes>(module, "_TensorBytes", nb::type_slots(kSlots))
      .def(nb::init<TensorHandle&>());
}

}  // namespace

ContinuousTensor& TensorHandle::get() {
  if (!list.is_valid()) {
    return value;
  }
  if (nb::isinstance<TaskArgs>(list)) {
    auto& args = nb::cast<TaskArgs&>(list);
    if (index >= args.tensor_count()) {
      throw nb::index_error("tensor index out of range");
    }
    return args.tensor(index);
  }
  return nb::cast<ChipArgs&>(list).storage.tensors[index];
}

Owner& TensorHandle::owner() {
  if (!list.is_valid()) {
    return value_owner;
  }
  if (nb::isinstance<TaskArgs>(list)) {
    return nb::cast<TaskArgs&>(list).owner(index);
  }
  std::vector<Owner>& owners = nb::cast<ChipArgs&>(list).owners;
  return index < owners.size() ? owners[index] : value_owner;
}

ContinuousTensor tensor_of_shape(nb::handle shape, DataType dtype) {
  ContinuousTensor tensor{.dtype = dtype};
  for (const nb::handle item : shape) {
    if (tensor.ndims == kMaxDims) {
      throw nb::value_error("the shape exceeds CONTINUOUS_TENSOR_MAX_DIMS (5)");
    }
    if (PyIndex_Check(item.ptr()) == 0) {
      throw nb::type_error("a shape holds integers");
    }
    if (!nb::try_cast(item, tensor.shapes[tensor.ndims++])) {
      throw nb::value_error("a dimension must be 0 to 2**32 - 1");
    }
  }
  return tensor;
}

void bind_tensor(nb::module_& module) {
  module.attr("CONTINUOUS_TENSOR_MAX_DIMS") = kMaxDims;
  nb::class_<TensorHandle>(module, "ContinuousTensor")
      .def(nb::init<>())
      .def_static("make", make, "data"_a, "shapes"_a, "dtype"_a)
      .def_static("_make_owning", make_owning)
      .def_prop_rw(
          "data", [](TensorHandle& self) { return self.get().data; }, set_data)
      .def_prop_rw(
          "shapes", &shape_of,
          [](TensorHandle& self, nb::handle shapes) {
            const ContinuousTensor shaped = tensor_of_shape(shapes, {});
            self.get().shapes = shaped.shapes;
            self.get().ndims = shaped.ndims;
          })
      .def_prop_rw(
          "ndims", [](TensorHandle& self) { return self.get().ndims; },
          [](TensorHandle& self, std::int64_t ndims) {
            if (ndims < 0 || ndims > kMaxDims) {
              throw nb::value_error(
                  "ndims must be 0 to CONTINUOUS_TENSOR_MAX_DIMS (5)");
            }
            self.get().ndims = ndims;
          })
      .def_prop_rw(
          "dtype", [](TensorHandle& self) { return self.get().dtype; },
          [](TensorHandle& self, DataType dtype) { self.get().dtype = dtype; })
      .def("nbytes", [](TensorHandle& self) { return self.get().nbytes(); })
      .def("__repr__", [](TensorHandle& self) {
        nb::list sizes;
        for (const nb::handle size : shape_of(self)) {
          sizes.append(nb::str(size));
        }
        return nb::str("ContinuousTensor(data={:#x}, shapes=({}), dtype={})")
            .format(
                self.get().data, nb::str(", ").attr("join")(sizes),
                get_dtype_name(self.get().dtype));
      });
  bind_bytes(module);
}

}  // namespace uncuda::bindings
