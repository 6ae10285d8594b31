"""A blocked Cholesky factorisation in place, captured once and replayed on three matrices."""

import torch

from uncuda.tasks import ChipStorageTaskArgs, ChipWorker, compile_orchestration, make_tensor_arg

PRELUDE = """
#include <uncuda/tasks/orchestration.h>
#include <algorithm>
#include <cmath>
using namespace uncuda::tasks;
"""

# a = cholesky(a)
FACTOR = """
extern "C" void kernel_entry(int64_t* args) {
  const Tensor& a = tensor_arg(args, 0);
  for (uint32_t i = 0; i < a.shapes[0]; ++i)
    for (uint32_t j = 0; j <= i; ++j) {
      float rest = a.at<float>(i, j);
      for (uint32_t k = 0; k < j; ++k) rest -= a.at<float>(i, k) * a.at<float>(j, k);
      if (i == j && !(rest > 0)) throw std::runtime_error("the matrix is not positive definite");
      a.at<float>(i, j) = i == j ? std::sqrt(rest) : rest / a.at<float>(j, j);
    }
}
"""

# b = b @ inverse(l.T)
SOLVE = """
extern "C" void kernel_entry(int64_t* args) {
  const Tensor &l = tensor_arg(args, 0), &b = tensor_arg(args, 1);
  for (uint32_t i = 0; i < b.shapes[0]; ++i)
    for (uint32_t j = 0; j < b.shapes[1]; ++j) {
      float rest = b.at<float>(i, j);
      for (uint32_t k = 0; k < j; ++k) rest -= b.at<float>(i, k) * l.at<float>(j, k);
      b.at<float>(i, j) = rest / l.at<float>(j, j);
    }
}
"""

# c -= a @ b
UPDATE = """
extern "C" void kernel_entry(int64_t* args) {
  const Tensor &a = tensor_arg(args, 0), &b = tensor_arg(args, 1), &c = tensor_arg(args, 2);
  for (uint32_t i = 0; i < c.shapes[0]; ++i)
    for (uint32_t j = 0; j < c.shapes[1]; ++j) {
      float sum = 0;
      for (uint32_t k = 0; k < a.shapes[1]; ++k) sum += a.at<float>(i, k) * b.at<float>(k, j);
      c.at<float>(i, j) -= sum;
    }
}
"""

CHOLESKY = """
enum { kFactor, kSolve, kUpdate };
constexpr uint32_t kTile = 48;

extern "C" void aicpu_orchestration_entry(const ChipStorageTaskArgs& args) {
  const Tensor a = from_tensor_arg(args.tensor(0));
  const uint32_t n = a.shapes[0];
  const auto tile = [&](uint32_t row, uint32_t column) {
    return a.view({std::min(kTile, n - row), std::min(kTile, n - column)}, {row, column});
  };
  for (uint32_t k = 0; k < n; k += kTile) {
    submit_aic_task(kFactor, Arg().add_inout(tile(k, k)));
    for (uint32_t i = k + kTile; i < n; i += kTile) {
      submit_aic_task(kSolve, Arg().add_input(tile(k, k)).add_inout(tile(i, k)));
      for (uint32_t j = k + kTile; j <= i; j += kTile) {
        Arg arg;
        arg.add_input(tile(i, k)).add_input(tile(j, k).transpose(0, 1)).add_inout(tile(i, j));
        submit_aic_task(kUpdate, arg);
      }
    }
  }
}
"""


def main() -> None:
    kernels = {0: PRELUDE + FACTOR, 1: PRELUDE + SOLVE, 2: PRELUDE + UPDATE}
    size = 300
    work = torch.empty(size, size)
    args = ChipStorageTaskArgs()
    args.add_tensor(make_tensor_arg(work))

    worker = ChipWorker()
    worker.init()
    worker.set_device(0)
    graph = worker.capture(compile_orchestration(PRELUDE + CHOLESKY, kernels), args)

    for _ in range(3):
        noise = torch.randn(size, size)
        matrix = noise @ noise.T + size * torch.eye(size)
        work.copy_(matrix)
        worker.replay(graph)
        torch.testing.assert_close(work.tril(), torch.linalg.cholesky(matrix), rtol=1e-4, atol=1e-4)
    print("the factor matches torch")


if __name__ == "__main__":
    main()
