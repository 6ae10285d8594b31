// Orchestration functions for the chip layer's tests, and their one kernel,
// whose last scalar says what it does.
#include <uncuda/tasks/orchestration.h>
#include <unistd.h>

#include <atomic>

using namespace uncuda::tasks;

namespace {

enum Step { kMix, kCopy, kFill, kThrow, kMeet, kMark, kStall };

Arg step(Step kind, int value = 0) {
  return Arg().add_scalar(value).add_scalar(kind);
}

// Every task has two tensors, then a value and a step.
Arg task(const Tensor& in, const Tensor& out, Step kind, int value = 0) {
  return step(kind, value).add_input(in).add_inout(out);
}

Tensor first(const ChipStorageTaskArgs& args) {
  return from_tensor_arg(args.tensor(0));
}

Tensor cell(const Tensor& tensor, int row, int column) {
  return tensor.view({1, 1}, {row, column});
}

std::atomic<int> arrived;

}  // namespace

extern "C" {

void kernel_entry(int64_t* args) {
  const Tensor& in = tensor_arg(args, 0);
  const Tensor& out = tensor_arg(args, 1);
  const auto value = scalar_arg<int>(args, 2);
  const auto kind = scalar_arg<Step>(args, 3);
  if (kind == kThrow) {
    throw std::runtime_error("the pivot is zero");
  }
  if (kind == kMark) {
    out.at<int>(get_block_idx(args), get_sub_block_id(args)) +=
        get_block_num(args);
    return;
  }
  if (kind == kMeet || kind == kStall) {
    out.at<int>(0, get_sub_block_id(args)) = 1;
    arrived += kind == kMeet ? 1 : 0;
    while ((kind == kStall || arrived < value) && !stop_requested(args)) {
      usleep(100);
    }
    return;
  }
  unsigned sum = value;
  for (uint32_t i = 0; i < in.shapes[0] && kind != kFill; ++i) {
    for (uint32_t j = 0; j < in.shapes[1]; ++j) {
      sum += in.at<unsigned>(i, j);
    }
  }
  for (uint32_t i = 0; i < out.shapes[0]; ++i) {
    for (uint32_t j = 0; j < out.shapes[1]; ++j) {
      out.at<unsigned>(i, j) =
          sum + (kind == kMix ? 3 * out.at<unsigned>(i, j) : 0);
    }
  }
}

// Each row of the second tensor is two rectangles: height, width, top, left.
void rectangles(const ChipStorageTaskArgs& args) {
  const Tensor plan = from_tensor_arg(args.tensor(1));
  for (uint32_t row = 0; row < plan.shapes[0]; ++row) {
    const int* at = &plan.at<int>(row, 0);
    const Tensor in =
        first(args).transpose(0, 1).view({at[1], at[0]}, {at[3], at[2]});
    submit_aiv_task(
        0, task(in, first(args).view({at[4], at[5]}, {at[6], at[7]}), kMix, 1));
  }
}

void increment(const ChipStorageTaskArgs& args) {
  const Tensor counter = cell(first(args), 0, 0);
  for (uint64_t round = 0; round < args.scalar(0); ++round) {
    submit_aic_task(0, task(counter, counter, kCopy, 1));
  }
}

OrchestrationConfig two_arguments(const ChipStorageTaskArgs&) {
  return {2};
}

// Two columns, whose rows interleave in memory. Each waits for the other.
void columns(const ChipStorageTaskArgs& args) {
  arrived = 0;
  for (int column = 0; column < 2; ++column) {
    const Tensor part = first(args).view({4, 1}, {0, column});
    submit_aiv_task(0, task(part, part, kMeet, 2));
  }
}

// Meets its only task, without waiting through the runtime.
void eager(const ChipStorageTaskArgs& args) {
  arrived = 0;
  submit_aiv_task(0, task(first(args), first(args), kMeet, 1));
  while (args.scalar(0) != 0 && arrived == 0 && !is_fatal()) {
    usleep(100);
  }
}

void blocks(const ChipStorageTaskArgs& args) {
  submit_task(
      {.aiv0 = 0, .aiv1 = 0},
      task(first(args), first(args), kMark).set_blocks(3));
  submit_aic_task(0, task(first(args), first(args), kMark).set_blocks(4));
}

void together(const ChipStorageTaskArgs& args) {
  arrived = 0;
  submit_task(
      {0, 0, 0}, task(first(args), first(args), kMeet, 12).set_blocks(4, true));
}

// Passes 0 to n - 1 through temporaries, using 1 MiB for each.
void temporaries(const ChipStorageTaskArgs& args) {
  const Tensor none = first(args).view({0, 0}, {0, 0});
  const Tensor results = first(args).reshape({1, first(args).numel()});
  for (uint32_t round = 0; round < results.shapes[1]; ++round) {
    const Scope scope;
    Arg fill = step(kFill, static_cast<int>(round))
                   .add_input(none)
                   .add_output({1, 1}, DataType::INT32);
    const Tensor made = submit_aiv_task(0, fill)[0];
    alloc_tensors(Arg().add_output({1 << 20}, DataType::UINT8));
    Arg copy = step(kCopy);
    round % 2 != 0 ? copy.add_no_dep(made) : copy.add_input(made);
    submit_aiv_task(
        0, copy.add_output(cell(results, 0, static_cast<int>(round))));
  }
}

void elements(const ChipStorageTaskArgs& args) {
  const Tensor all = first(args);
  submit_aiv_task(0, task(cell(all, 0, 0), cell(all, 0, 1), kCopy, 5));
  set_tensor_data(all, {0, 0}, 100);
  log_message("read %d", get_tensor_data<int>(all, {0, 1}));
}

void set_element(const ChipStorageTaskArgs& args) {
  set_tensor_data(first(args), {0, 0}, 100);
}

void stall(const ChipStorageTaskArgs& args) {
  submit_aiv_task(0, task(first(args), first(args), kStall));
  while (args.scalar(0) != 0) {
    submit_aiv_task(0, task(first(args), first(args), kFill, 7));
  }
}

void faults(const ChipStorageTaskArgs& args) {
  const Tensor all = first(args);
  switch (args.scalar(0)) {
    case 0:
      submit_aiv_task(0, task(all, all, kThrow));
      break;
    case 1:
      report_fatal(kRaisedByUser, "batch %d is empty", 3);
      break;
    case 2:
      submit_aiv_task(5, task(all, all, kFill));
      break;
    case 3:
      cell(all, 4, 0);
      break;
    case 4:
      alloc_tensors(Arg().add_output({1 << 30}, DataType::UINT8))[0].view(
          {1}, {0});
      break;
    case 5:
      submit_aic_task(0, task(all, all, kFill).set_blocks(25, true));
      break;
    case 6:
      submit_aic_task(
          0, task(
                 [] {
                   const Scope scope;
                   return alloc_tensors(
                       Arg().add_output({1, 1}, DataType::INT32))[0];
                 }(),
                 all, kCopy));
      break;
    default:
      submit_aiv_task(0, task(all, all, kThrow));
      while (get_tensor_data<int>(all, {0, 0}) == 0) {
      }
  }
  submit_aiv_task(0, task(all, all, kFill, 7));
}
}
