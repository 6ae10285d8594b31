// The `_kernels` module: the translator of CUDA source.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <uncuda/kernels/translate.h>
#include <uncuda/kernels/triton.h>

namespace nb = nanobind;

namespace {

using namespace uncuda::kernels;

// Source files and their names need not be UTF-8.
std::string text_of(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

nb::bytes bytes_of(const std::string& text) {
  return nb::bytes(text.data(), text.size());
}

nb::list to_python(const std::vector<Refusal>& refusals) {
  nb::list list;
  for (const auto& [file, line, feature, advice] : refusals) {
    list.append(nb::make_tuple(bytes_of(file), line, feature, advice));
  }
  return list;
}

nb::tuple translate_bytes(
    const nb::bytes& source, const std::vector<nb::bytes>& library_folders,
    const std::string& device_type, bool wrap_kernels, bool is_relocatable) {
  TranslationOptions options{{}, device_type, wrap_kernels, is_relocatable};
  for (const nb::bytes& folder : library_folders) {
    options.library_folders.push_back(text_of(folder));
  }
  const Translation result = translate(text_of(source), options);
  return nb::make_tuple(bytes_of(result.text), to_python(result.refusals));
}

nb::tuple translate_triton(const std::string& module, bool is_watched) {
  const auto result = uncuda::triton::translate(module, is_watched);
  nb::list parameters;
  for (const auto& [type, is_written] : result.parameters) {
    parameters.append(nb::make_tuple(type, is_written));
  }
  return nb::make_tuple(
      bytes_of(result.text), parameters, result.is_cuda,
      result.writes_anywhere);
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_kernels, module) {
  module.def("translate", translate_bytes);
  const nb::exception<uncuda::triton::Unsupported> unsupported(
      module, "UnsupportedTriton");
  module.def("translate_triton", translate_triton);
  module.def("scan", [](const nb::bytes& source, const nb::bytes& file) {
    return to_python(scan(text_of(source), text_of(file)));
  });
  module.def("explain_undeclared", [](const std::string& name) -> nb::object {
    const auto found = explain_undeclared(name);
    return found ? nb::object(nb::make_tuple(found->feature, found->advice))
                 : nb::none();
  });
}
