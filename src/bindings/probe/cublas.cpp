// The GIL guards sessions and their objects. A call that releases it takes its
// own copies first, so another thread may close anything meanwhile.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "bindings/probe/parts.h"
#include "probe/cublas/session.h"
#include "probe/parts.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

namespace cublas = probe::cublas;
namespace lt = cublas::lt;
using cublas::Object;
using cublas::Region;
using cublas::Session;
using cublas::Workspace;
using cublas::abi::Heuristic;

// The operation, then the layouts of A, B, C and D.
using Descriptors = std::array<Object*, 5>;

template <typename Value>
nb::bytes bytes_of(const std::vector<Value>& values) {
  return nb::bytes(values.data(), values.size() * sizeof(Value));
}

template <typename Value>
std::vector<Value> values_in(const nb::bytes& bytes) {
  std::vector<Value> values(bytes.size() / sizeof(Value));
  if (!values.empty()) {
    std::memcpy(values.data(), bytes.c_str(), values.size() * sizeof(Value));
  }
  return values;
}

// From an address or a workspace.
Region region_of(nb::handle pointer) {
  return nb::isinstance<Object>(pointer)
             ? nb::cast<Object&>(pointer).as<Workspace>().region()
             : cublas::borrow(nb::cast<cublas::abi::Address>(pointer));
}

void make_matrix(
    cublas::Matrix* self, nb::handle pointer, const nb::bytes& floats,
    std::optional<std::int64_t> leading_dimension, int operation) {
  new (self) cublas::Matrix{
      pointer.is_none() ? std::nullopt : std::optional(region_of(pointer)),
      values_in<float>(floats), leading_dimension, operation};
}

void open_session(
    Session* self, bool is_lt, const std::vector<std::string>& site_packages) {
  const nb::gil_scoped_release released;
  new (self)
      Session(is_lt ? cublas::Kind::kLt : cublas::Kind::kBlas, site_packages);
}

std::vector<float> multiply(
    const Session& self, std::int64_t m, std::int64_t n, std::int64_t k,
    float alpha, float beta, const cublas::Matrix& a, const cublas::Matrix& b,
    const cublas::Matrix& c, bool is_fp8, std::int64_t workspace_bytes) {
  const auto runtime = self.runtime();
  const nb::gil_scoped_release released;
  return runtime->multiply(
      {m, n, k, alpha, beta, a, b, c, is_fp8, workspace_bytes});
}

std::shared_ptr<Object> new_operation(
    Session& self, int compute_type, int scale_type, int transa, int transb) {
  lt::Operation operation(self.runtime()->library(), compute_type, scale_type);
  operation.set(cublas::abi::kOperationOnA, transa);
  operation.set(cublas::abi::kOperationOnB, transb);
  return self.adopt("MatmulDesc", std::move(operation));
}

std::shared_ptr<Object> new_layout(Session& self, const cublas::Shape& shape) {
  return self.adopt(
      "MatrixLayout", lt::Layout(self.runtime()->library(), shape));
}

std::shared_ptr<Object> new_preference(Session& self, std::uint64_t bytes) {
  return self.adopt(
      "MatmulPreference", lt::Preference(self.runtime()->library(), bytes));
}

std::shared_ptr<Object> new_workspace(Session& self, std::size_t bytes) {
  return self.adopt("DeviceWorkspace", Workspace(self.runtime(), bytes));
}

lt::Product product_of(const cublas::Runtime& runtime, const Descriptors& of) {
  return {runtime.library(),          runtime.handle(),
          of[0]->as<lt::Operation>(), of[1]->as<lt::Layout>(),
          of[2]->as<lt::Layout>(),    of[3]->as<lt::Layout>(),
          of[4]->as<lt::Layout>()};
}

nb::tuple select_algorithms(
    const Session& self, const Descriptors& descriptors, Object& preference,
    std::int64_t count) {
  const auto runtime = self.runtime();
  const cublas::Device::Use use(runtime->device());
  const auto [found, check] =
      product_of(*runtime, descriptors)
          .select(preference.as<lt::Preference>(), count);
  nb::list needs;
  for (const Heuristic& it : found) {
    needs.append(it.workspace_bytes);
  }
  return nb::make_tuple(bytes_of(found), bytes_of<Heuristic>({check}), needs);
}

void run_algorithm(
    const Session& self, const Descriptors& descriptors,
    const nb::bytes& heuristics, std::size_t index, double alpha, double beta,
    nb::handle a, nb::handle b, nb::handle c, nb::handle d,
    nb::handle workspace, std::optional<std::size_t> workspace_bytes,
    std::optional<cublas::abi::Address> stream) {
  const auto runtime = self.runtime();
  const auto found = values_in<Heuristic>(heuristics);
  cublas::require(
      index < found.size(),
      "algo_index must be below " + std::to_string(found.size()) +
          ", the number of algorithms that were returned");
  const Region scratch = region_of(workspace);
  const cublas::Device::Use use(runtime->device());
  product_of(*runtime, descriptors)
      .start(
          found[index],
          {alpha, beta, region_of(a), region_of(b), region_of(c), region_of(d),
           scratch, workspace_bytes.value_or(scratch.bytes.value_or(0)),
           reinterpret_cast<cublas::abi::Handle>(stream.value_or(0))});
  if (!stream) {
    const nb::gil_scoped_release released;
    runtime->device().synchronize();
  }
}

void write_workspace(Object& self, const nb::bytes& data) {
  const Workspace workspace = self.as<Workspace>();
  const std::span bytes(data.c_str(), data.size());
  const nb::gil_scoped_release released;
  workspace.write(std::as_bytes(bytes));
}

nb::bytes read_workspace(Object& self) {
  const Workspace workspace = self.as<Workspace>();
  std::vector<std::byte> bytes;
  {
    const nb::gil_scoped_release released;
    bytes = workspace.read();
  }
  return bytes_of(bytes);
}

nb::object summary(nb::handle context, double time_limit_s) {
  const auto jobs = cublas::jobs(from_python(context));
  return without_gil([&] {
    return cublas::summarize(interruptible_runner(time_limit_s).run(jobs));
  });
}

}  // namespace

void bind_cublas(nb::module_& module) {
  module.def("cublas_summary", summary);
  nb::class_<cublas::Matrix>(module, "CublasMatrix")
      .def(
          "__init__", make_matrix, nb::arg().none(), nb::arg(),
          nb::arg().none(), nb::arg());
  nb::class_<cublas::Shape>(module, "CublasShape")
      .def_static("checked", cublas::checked_shape);
  nb::class_<Object>(module, "CublasObject")
      .def("address", &Object::address)
      .def("destroy", [](Object& self) { self.destroy(); })
      .def(
          "set_attribute",
          [](Object& self, int attribute, std::int32_t value) {
            self.as<lt::Operation>().set(attribute, value);
          })
      .def(
          "set_max_workspace_bytes",
          [](Object& self, std::uint64_t bytes) {
            self.as<lt::Preference>().set_max_workspace_bytes(bytes);
          })
      .def("write", write_workspace)
      .def("read", read_workspace);
  nb::class_<Session>(module, "CublasHandle")
      .def("__init__", open_session)
      .def("close", &Session::close)
      .def("multiply", multiply)
      .def("new_operation", new_operation)
      .def("new_layout", new_layout)
      .def("new_preference", new_preference)
      .def("new_workspace", new_workspace)
      .def("select", select_algorithms)
      .def(
          "run", run_algorithm, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
          nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
          nb::arg().none(), nb::arg().none())
      .def(
          "version",
          [](const Session& self) { return self.runtime()->version(); })
      .def("library_path", [](const Session& self) {
        return self.runtime()->library().path();
      });
}

}  // namespace uncuda::bindings
