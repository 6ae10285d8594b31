#include "sim/storage_kernels.h"

#include <ATen/Context.h>
#include <ATen/ops/_lazy_clone_native.h>
#include <torch/library.h>

#include "sim/host_views.h"
#include "sim/storage.h"
#include "sim/values.h"

namespace uncuda::sim {
namespace {

// Some of a host tensor's bytes, with a storage of their own.
at::Tensor host_window(
    const at::Tensor& bytes, std::int64_t offset, std::int64_t size) {
  const at::Tensor part = bytes.narrow(0, offset, size);
  return bytes.new_empty({0}).set_(borrowing_storage(
      bytes.storage(), part.mutable_data_ptr(), part.nbytes(), true));
}

std::optional<at::Tensor> graph_memory(
    const at::Tensor& tensor, bool is_result) {
  c10::Storage memory = graph_memory_of(tensor.storage(), is_result);
  if (!memory) {
    return std::nullopt;
  }
  return tensor.new_empty({0}, at::kByte).set_(std::move(memory));
}

}  // namespace

at::Tensor mark_unset(at::Tensor tensor) {
  const at::Context& context = at::globalContext();
  if (context.deterministicAlgorithms() && !skips_computing &&
      context.deterministicFillUninitializedMemory()) [[unlikely]] {
    HostViews views(tensor.device().index());
    const at::Tensor host = views.view(tensor);
    try {
      // The CPU's kernel knows each type's value.
      host.fill_(host.new_empty({1}).item());
    } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch)
      // Packed types, such as float4, have none.
    }
  }
  return tensor;
}

at::Tensor clone_on_write(const at::Tensor& self) {
  // What is known of a storage would not follow its copies.
  return !skips_computing && allow_copy_on_write(self.storage())
             ? at::native::_lazy_clone(self)
             : self.clone();
}

void register_storage_kernels() {
  static auto* const own =
      new torch::Library(torch::Library::FRAGMENT, "_uncuda", {}, "uncuda", 0);
  own->def(
      "host_window(Tensor bytes, int offset, int size) -> Tensor",
      TORCH_FN(host_window));
  own->def(
      "graph_memory(Tensor tensor, bool is_result) -> Tensor?",
      TORCH_FN(graph_memory));
}

}  // namespace uncuda::sim
