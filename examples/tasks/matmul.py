"""A tiled matrix product. The runtime finds out which tiles can be computed at once."""

import torch

from uncuda.tasks import ChipStorageTaskArgs, ChipWorker, compile_orchestration, make_tensor_arg

MULTIPLY_ADD = """
#include <uncuda/tasks/kernel.h>
using namespace uncuda::tasks;

extern "C" void kernel_entry(int64_t* args) {
  const Tensor &a = tensor_arg(args, 0), &b = tensor_arg(args, 1), &c = tensor_arg(args, 2);
  for (uint32_t i = 0; i < c.shapes[0]; ++i)
    for (uint32_t k = 0; k < a.shapes[1]; ++k)
      for (uint32_t j = 0; j < c.shapes[1]; ++j)
        c.at<float>(i, j) += a.at<float>(i, k) * b.at<float>(k, j);
}
"""

PRODUCT = """
#include <uncuda/tasks/orchestration.h>
#include <algorithm>
using namespace uncuda::tasks;

constexpr uint32_t kTile = 64;

Tensor tile(const Tensor& of, uint32_t row, uint32_t column) {
  return of.view(
      {std::min(kTile, of.shapes[0] - row), std::min(kTile, of.shapes[1] - column)}, {row, column});
}

extern "C" void aicpu_orchestration_entry(const ChipStorageTaskArgs& args) {
  const Tensor a = from_tensor_arg(args.tensor(0));
  const Tensor b = from_tensor_arg(args.tensor(1));
  const Tensor c = from_tensor_arg(args.tensor(2));
  for (uint32_t i = 0; i < c.shapes[0]; i += kTile)
    for (uint32_t j = 0; j < c.shapes[1]; j += kTile)
      for (uint32_t k = 0; k < a.shapes[1]; k += kTile)
        submit_aic_task(
            0, Arg().add_input(tile(a, i, k)).add_input(tile(b, k, j)).add_inout(tile(c, i, j)));
}
"""


def main() -> None:
    a, b, c = torch.randn(300, 200), torch.randn(200, 260), torch.zeros(300, 260)
    args = ChipStorageTaskArgs()
    for tensor in (a, b, c):
        args.add_tensor(make_tensor_arg(tensor))

    worker = ChipWorker()
    worker.init()
    worker.set_device(0)
    worker.run(compile_orchestration(PRODUCT, {0: MULTIPLY_ADD}), args)

    torch.testing.assert_close(c, a @ b, rtol=1e-4, atol=1e-3)
    print("the product matches torch")


if __name__ == "__main__":
    main()
