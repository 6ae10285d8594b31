#include "bindings/device_object.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include <charconv>
#include <stdexcept>
#include <string_view>

#include "bindings/caller.h"
#include "bindings/cpython.h"
#include "bindings/guarded.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

using redirect::Device;
using redirect::DeviceIndex;
using redirect::DeviceType;
using redirect::kNoIndex;

// On the CPU back end "cuda" and "cpu" give equal devices, so each object
// remembers how it was asked for. Those that torch makes are zero-filled.
struct Spelling {
  enum class Kind : std::int8_t { kFromTensor, kCpu, kCuda } kind;
  DeviceIndex index;
};

// torch's THPDevice. The spelling lives in its tail padding.
struct DeviceObject {
  PyObject header;
  Device device;
  Spelling spelling;
};

DeviceObject& unwrap(PyObject* object) {
  return *reinterpret_cast<DeviceObject*>(object);
}

// torch's own implementations. They are kept after the patch is removed,
// because our descriptors may still be referenced.
struct {
  newfunc construct;
  reprfunc repr;
  reprfunc str;
  Getter type;
  Getter index;
  nb::handle reduce;
} original;

std::optional<DeviceIndex> shown_index(PyObject* self) {
  const auto index = cuda_index_of(self);
  const bool is_shown = index && caller_sees_cuda(0, Question::kDeviceName);
  return is_shown ? index : std::nullopt;
}

// `as_cuda` gets the index that is shown. Both give a new reference.
template <typename AsCuda, typename AsItIs>
PyObject* by_view(PyObject* self, AsCuda as_cuda, AsItIs as_it_is) {
  return guarded([&] {
    const auto index = shown_index(self);
    return nb::steal(index ? as_cuda(*index) : as_it_is(self));
  });
}

PyObject* get_type(PyObject* self, void* /*closure*/) {
  return by_view(
      self, [](DeviceIndex) { return PyUnicode_InternFromString("cuda"); },
      [](PyObject* device) { return original.type(device).release().ptr(); });
}

PyObject* get_index(PyObject* self, void* /*closure*/) {
  return by_view(
      self,
      [](DeviceIndex index) {
        return index == kNoIndex ? Py_NewRef(Py_None) : PyLong_FromLong(index);
      },
      [](PyObject* device) { return original.index(device).release().ptr(); });
}

PyObject* str(PyObject* self) {
  return by_view(
      self,
      [](DeviceIndex index) {
        return index == kNoIndex ? PyUnicode_FromString("cuda")
                                 : PyUnicode_FromFormat("cuda:%d", index);
      },
      original.str);
}

PyObject* repr(PyObject* self) {
  return by_view(
      self,
      [](DeviceIndex index) {
        return index == kNoIndex ? PyUnicode_FromString("device(type='cuda')")
                                 : PyUnicode_FromFormat(
                                       "device(type='cuda', index=%d)", index);
      },
      original.repr);
}

// Whoever pickles it, a GPU is stored as CUDA, to load anywhere.
PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  const auto index = cuda_index_of(self);
  const bool maybe_host =
      unwrap(self).device.type == DeviceType::kCpu &&
      unwrap(self).spelling.kind == Spelling::Kind::kFromTensor &&
      !caller_sees_cuda();
  if (!index || maybe_host || !cuda_is_reported()) {
    return PyObject_CallFunctionObjArgs(original.reduce.ptr(), self, nullptr);
  }
  return *index == kNoIndex
             ? Py_BuildValue("O(s)", Py_TYPE(self), "cuda")
             : Py_BuildValue("O(si)", Py_TYPE(self), "cuda", *index);
}

nb::handle first_argument(PyObject* args, PyObject* kwargs) {
  if (PyTuple_Size(args) > 0) {
    return PyTuple_GetItem(args, 0);
  }
  if (kwargs == nullptr) {
    return {};
  }
  PyObject* type = PyDict_GetItemString(kwargs, "type");
  return type != nullptr ? type : PyDict_GetItemString(kwargs, "device");
}

// `index` is what torch made of the arguments; translation may have dropped it.
Spelling spelling_of(nb::handle first, PyTypeObject* type, DeviceIndex index) {
  if (Py_TYPE(first.ptr()) == type) {
    return unwrap(first.ptr()).spelling;
  }
  std::string_view text;
  if (!nb::try_cast(first, text)) {
    return {Spelling::Kind::kCuda, index};
  }
  if (!text.starts_with("cuda")) {
    return {Spelling::Kind::kCpu, index};
  }
  if (const auto colon = text.find(':'); colon != std::string_view::npos) {
    std::from_chars(&text[colon + 1], text.data() + text.size(), index);
  }
  return {Spelling::Kind::kCuda, index};
}

PyObject* construct(PyTypeObject* type, PyObject* args, PyObject* kwargs) {
  return guarded([&] {
    const nb::handle first = first_argument(args, kwargs);
    const bool is_ordinal = first.is_valid() &&
                            PyLong_CheckExact(first.ptr()) &&
                            PyTuple_Size(args) == 1 && kwargs == nullptr;
    nb::object made = nb::steal(original.construct(
        type, is_ordinal ? nb::make_tuple("cuda", first).ptr() : args, kwargs));
    if (!made.is_valid() || Py_TYPE(made.ptr()) != type || !first.is_valid()) {
      return made;
    }
    DeviceObject& self = unwrap(made.ptr());
    // Under a torch function mode, a nested call has done all this already.
    if (self.spelling.kind == Spelling::Kind::kFromTensor) {
      self.spelling = spelling_of(first, type, self.device.index);
    }
    redirect::translate(self.device);
    if (self.device.type == DeviceType::kCpu &&
        self.spelling.kind == Spelling::Kind::kCuda) {
      self.device.index = kNoIndex;
    }
    return made;
  });
}

PyGetSetDef type_getter{"type", get_type, nullptr, nullptr, nullptr};
PyGetSetDef index_getter{"index", get_index, nullptr, nullptr, nullptr};
PyMethodDef reduce_method{"__reduce__", reduce, METH_NOARGS, nullptr};

bool is_patched(nb::handle type) {
  return slot_of<newfunc>(type, Py_tp_new) == construct;
}

void patch(const nb::type_object& type) {
  if (nb::cast<std::size_t>(type.attr("__basicsize__")) !=
      sizeof(DeviceObject)) {
    throw std::runtime_error("torch.device has an unknown layout");
  }
  if (original.construct == nullptr) {
    original = {
        slot_of<newfunc>(type, Py_tp_new),
        slot_of<reprfunc>(type, Py_tp_repr),
        slot_of<reprfunc>(type, Py_tp_str),
        Getter(type, "type"),
        Getter(type, "index"),
        nb::getattr(type, "__reduce__").release()};
  }
  // First, so that a patch that fails halfway is restored.
  set_slot(type, Py_tp_new, construct);
  set_slot(type, Py_tp_repr, repr);
  set_slot(type, Py_tp_str, str);
  set_member(
      type, "type", nb::steal(PyDescr_NewGetSet(as_type(type), &type_getter)));
  set_member(
      type, "index",
      nb::steal(PyDescr_NewGetSet(as_type(type), &index_getter)));
  set_member(
      type, "__reduce__",
      nb::steal(PyDescr_NewMethod(as_type(type), &reduce_method)));
}

void restore(const nb::type_object& type) {
  if (!is_patched(type)) {
    return;
  }
  set_slot(type, Py_tp_new, original.construct);
  set_slot(type, Py_tp_repr, original.repr);
  set_slot(type, Py_tp_str, original.str);
  set_member(type, "type", original.type.descriptor());
  set_member(type, "index", original.index.descriptor());
  set_member(type, "__reduce__", original.reduce);
}

}  // namespace

Device& device_in(PyObject* object) {
  return unwrap(object).device;
}

std::optional<DeviceIndex> cuda_index_of(PyObject* object) {
  const DeviceObject& self = unwrap(object);
  if (self.device.type != redirect::target()) {
    return std::nullopt;
  }
  if (self.device.type != DeviceType::kCpu) {
    return self.device.index;
  }
  switch (self.spelling.kind) {
    case Spelling::Kind::kFromTensor:
      return 0;
    case Spelling::Kind::kCuda:
      return self.spelling.index;
    case Spelling::Kind::kCpu:
      break;
  }
  return std::nullopt;
}

void bind_device_object(nb::module_& module) {
  module.def("cuda_index_of", [](nb::handle device) {
    return is_patched(device.type()) ? cuda_index_of(device.ptr())
                                     : std::nullopt;
  });
  module.def("patch_device_class", patch);
  module.def("restore_device_class", restore);
}

}  // namespace uncuda::bindings
