#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "bindings/probe/parts.h"
#include "probe/cublas/runtime.h"
#include "probe/parts.h"

namespace nb = nanobind;

namespace uncuda::bindings {
namespace {

namespace cublas = probe::cublas;

// A product holds the runtime, so another thread may close this meanwhile.
class ClosableRuntime {
 public:
  ClosableRuntime(bool is_lt, const std::vector<std::string>& site_packages) {
    const nb::gil_scoped_release released;
    runtime_ = std::make_shared<cublas::Runtime>(
        is_lt ? cublas::Kind::kLt : cublas::Kind::kBlas, site_packages);
  }

  std::shared_ptr<const cublas::Runtime> get() const {
    if (!runtime_) {
      throw std::runtime_error("the runtime is closed");
    }
    return runtime_;
  }

  void close() {
    runtime_.reset();
  }

 private:
  std::shared_ptr<const cublas::Runtime> runtime_;
};

void make_matrix(
    cublas::Matrix* self, std::optional<cublas::abi::Address> address,
    const nb::bytes& floats, std::optional<std::int64_t> leading_dimension,
    int operation) {
  std::vector<float> values(floats.size() / sizeof(float));
  if (!values.empty()) {
    std::memcpy(values.data(), floats.c_str(), values.size() * sizeof(float));
  }
  new (self)
      cublas::Matrix{address, std::move(values), leading_dimension, operation};
}

std::vector<float> multiply(
    const ClosableRuntime& self, std::int64_t m, std::int64_t n, std::int64_t k,
    float alpha, float beta, const cublas::Matrix& a, const cublas::Matrix& b,
    const cublas::Matrix& c, bool is_fp8, std::int64_t workspace_bytes) {
  const auto runtime = self.get();
  const nb::gil_scoped_release released;
  return runtime->multiply(
      {m, n, k, alpha, beta, a, b, c, is_fp8, workspace_bytes});
}

nb::object summary(nb::handle context, double time_limit_s) {
  const auto jobs = cublas::jobs(from_python(context));
  probe::Json probes;
  {
    const nb::gil_scoped_release released;
    probes = interruptible_runner(time_limit_s).run(jobs);
  }
  return to_python(cublas::summarize(probes));
}

}  // namespace

void bind_cublas(nb::module_& module) {
  module.def("cublas_summary", summary);
  nb::class_<cublas::Matrix>(module, "CublasMatrix")
      .def(
          "__init__", make_matrix, nb::arg().none(), nb::arg(),
          nb::arg().none(), nb::arg());
  nb::class_<ClosableRuntime>(module, "CublasHandle")
      .def(nb::init<bool, const std::vector<std::string>&>())
      .def("close", &ClosableRuntime::close)
      .def("multiply", multiply)
      .def(
          "version",
          [](const ClosableRuntime& self) { return self.get()->version(); })
      .def("library_path", [](const ClosableRuntime& self) {
        return self.get()->library().path();
      });
}

}  // namespace uncuda::bindings
