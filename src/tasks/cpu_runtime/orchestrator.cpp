#include "tasks/cpu_runtime/orchestrator.h"

#include <algorithm>
#include <cstring>

#include "tasks/cpu_runtime/rows.h"
#include "tasks/types/read_only.h"

namespace uncuda::tasks::cpu {
namespace {

using std::to_string;

thread_local Orchestrator* current = nullptr;

Orchestrator& current_orchestrator() {
  if (current == nullptr) {
    throw std::invalid_argument(
        "only the orchestration function's thread may use the runtime");
  }
  return *current;
}

bool is_tracked(const TaggedTensor& argument) {
  return argument.tag != TensorArgType::NO_DEP && !argument.tensor.manual_dep;
}

bool is_new(const TaggedTensor& argument) {
  return argument.tag == TensorArgType::OUTPUT;
}

}  // namespace

// After a fatal error, requests do nothing.
template <typename Request>
void Orchestrator::serve(Request request) {
  Orchestrator& self = current_orchestrator();
  if (!self.device->must_stop()) {
    try {
      request(self);
    } catch (const std::exception&) {
      self.device->stop(current_fatal());
    }
  }
  if (self.device->is_interrupted()) {
    throw Abandoned();  // NOLINT(bugprone-std-exception-baseclass)
  }
}

const Operations Orchestrator::kOperations{
    .submit =
        [](const MixedKernels* kernels, const Arg& arg, Outputs& outputs) {
          serve(
              [&](Orchestrator& self) { self.submit(kernels, arg, outputs); });
          // If it did nothing, the function still gets shapes to go on with.
          if (outputs.size() == 0) {
            for (const TaggedTensor& argument : arg.tensors) {
              if (is_new(argument)) {
                outputs.add(argument.tensor);
              }
            }
          }
        },
    .scope_begin =
        [] {
          Orchestrator& self = current_orchestrator();
          try {
            self.scopes_.begin();
          } catch (const Fatal& fatal) {
            self.device->stop(fatal);
          }
        },
    .scope_end = [] { current_orchestrator().scopes_.end(); },
    .get =
        [](const Tensor& element) {
          std::uint64_t bits = 0;
          serve([&](Orchestrator& self) { bits = self.get(element); });
          return bits;
        },
    .set =
        [](const Tensor& element, std::uint64_t bits) {
          serve([&](Orchestrator& self) { self.set(element, bits); });
        },
    .log = [](const char* text) { std::fprintf(stderr, "%s\n", text); },
    .report_fatal =
        [](int code, const char* text) {
          current_orchestrator().device->stop(
              {code > 0 ? code : kRaisedByUser, text});
        },
    .is_fatal = [] { return current_orchestrator().device->must_stop(); },
};

void Orchestrator::orchestrate(
    Program& program, const ChipStorageTaskArgs& args, const Settings& settings,
    Graph* graph) {
  program_ = &program;
  guarded_ = std::span(args.tensors)
                 .first(std::clamp(args.tensor_count(), 0, kMaxTensors));
  if (std::ranges::none_of(guarded_, &ContinuousTensor::is_read_only)) {
    guarded_ = {};
  }
  settings_ = settings;
  is_capturing_ = graph != nullptr;
  submitter_ =
      is_capturing_ ? static_cast<Submitter*>(graph) : &device->runtime;
  submitted_ = 0;
  scopes_.restart();
  Orchestrator* const outer = std::exchange(current, this);
  try {
    const int given = args.tensor_count() + args.scalar_count();
    const int expected =
        program.config != nullptr ? program.config(args).expected_arg_count : 0;
    if (given < expected) {
      throw Fatal(
          kBadArguments, "the orchestration expects " + to_string(expected) +
                             " arguments, but got " + to_string(given));
    }
    program.entry(args);
  } catch (const Abandoned&) {
    device->stop(
        {kRaisedByUser, "the orchestration needed a failed task's result"});
  } catch (...) {
    device->stop(current_fatal("the orchestration failed: "));
  }
  current = outer;
}

// How many of its blocks the machine has room for.
int Orchestrator::width_of(const Launch& launch) const {
  const bool is_one_vector_core =
      launch.core_count == 1 && std::strcmp(launch.cores[0].name, "AIV") == 0;
  return settings_.block_dim * (is_one_vector_core ? 2 : 1);
}

Launch Orchestrator::launch_of(
    const MixedKernels& kernels, const Arg& arg) const {
  Launch launch;
  launch.device = &device;
  launch.number = submitted_;
  launch.block_num = arg.block_num;
  launch.starts_together = arg.require_sync_start && arg.block_num > 1;
  const auto add_core = [&](int func_id, const char* name, int sub_block_id) {
    if (func_id == kNoKernel) {
      return;
    }
    if (func_id < 0 || func_id >= kMaxChildren ||
        program_->kernels[func_id].entry == nullptr) {
      throw Fatal(
          kBadArguments,
          "the callable has no kernel with func_id " + to_string(func_id));
    }
    launch.cores[launch.core_count++] = {
        &program_->kernels[func_id], name, sub_block_id};
  };
  add_core(kernels.aic, "AIC", 0);
  add_core(kernels.aiv0, "AIV", 0);
  add_core(kernels.aiv1, "AIV", 1);
  if (launch.core_count == 0 || arg.block_num < 1) {
    throw Fatal(kBadArguments, "a task needs a kernel, and at least one block");
  }
  if (launch.starts_together && arg.block_num > width_of(launch)) {
    throw Fatal(
        kImpossibleSyncStart,
        to_string(arg.block_num) +
            " blocks cannot start together with block_dim " +
            to_string(settings_.block_dim));
  }
  return launch;
}

void Orchestrator::check(const Tensor& tensor) const {
  if (tensor.ndims > kMaxDims || get_element_size(tensor.dtype) == 0) {
    throw Fatal(kBadArguments, "a tensor's descriptor is invalid");
  }
  if (tensor.buffer.addr == 0 && tensor.numel() != 0) {
    throw Fatal(kBadArguments, "a tensor's address is null");
  }
  if (tensor.buffer.size > UINT64_MAX - tensor.buffer.addr) {
    throw Fatal(kBadArguments, "a tensor is larger than memory");
  }
  if (tensor.creator != 0) {
    scopes_.depth_of(tensor);
  }
}

// Memory that was also passed as writable may be written: an array and a
// read-only view of it can be a run's output and input.
void Orchestrator::check_writable(const Tensor& tensor) const {
  const std::uint64_t start = tensor.buffer.addr;
  const std::uint64_t end = start + tensor.buffer.size;
  const auto forbids = [&](const ContinuousTensor& given) {
    return given.is_read_only() &&
           std::max(start, given.data) <
               std::min(end, given.data + given.nbytes());
  };
  const auto allows = [&](const ContinuousTensor& given) {
    return !given.is_read_only() && given.data <= start &&
           end <= given.data + given.nbytes();
  };
  const auto found = std::ranges::find_if(guarded_, forbids);
  if (found != guarded_.end() && std::ranges::none_of(guarded_, allows)) {
    throw Fatal(
        kBadArguments,
        read_only_refusal(
            found - guarded_.begin(), "the orchestration writes it"));
  }
}

void Orchestrator::declare(const TaggedTensor& argument) {
  const Tensor& tensor = argument.tensor;
  check(tensor);
  if (!guarded_.empty() && is_written(argument.tag)) {
    check_writable(tensor);
  }
  if (tensor.creator != 0) {
    after_.push_back(tensor.creator);
  }
  if (is_tracked(argument)) {
    for_each_row(
        in_memory_order(tensor), [&](const char* data, std::size_t size) {
          accesses_.push_back(
              {data, size, argument.tag != TensorArgType::INPUT});
        });
  }
}

TaskId Orchestrator::enqueue(Launch launch) {
  // A dump needs a moment before all blocks, and one after.
  if (launch.block_num == 1 || launch.starts_together || settings_.dumps) {
    return submitter_->submit(
        accesses_, [launch = std::move(launch)] { launch.run_all_blocks(); },
        after_);
  }
  const int count = launch.block_num;
  const auto width =
      std::min<std::size_t>(width_of(launch), device->runtime.threads());
  return submitter_->submit_blocks(
      accesses_, count, width,
      [launch = std::move(launch)](std::size_t block) {
        launch.run_block(static_cast<int>(block));
      },
      after_);
}

void Orchestrator::submit(
    const MixedKernels* kernels, const Arg& arg, Outputs& outputs) {
  if (kernels == nullptr &&
      (arg.scalars.size() != 0 ||
       !std::all_of(arg.tensors.begin(), arg.tensors.end(), is_new))) {
    throw Fatal(kBadArguments, "alloc_tensors takes only new outputs");
  }
  Launch launch = kernels != nullptr ? launch_of(*kernels, arg) : Launch();
  launch.tensors.assign(arg.tensors.begin(), arg.tensors.end());
  launch.scalars.assign(arg.scalars.begin(), arg.scalars.end());
  accesses_.clear();
  after_.clear();
  Outputs allocated;
  for (TaggedTensor& argument : launch.tensors) {
    if (is_new(argument)) {
      scopes_.allocate(argument.tensor, *submitter_);
      allocated.add(argument.tensor);
    }
    declare(argument);
  }
  submitted_ += kernels != nullptr ? 1 : 0;
  const TaskId id = kernels != nullptr ? enqueue(std::move(launch))
                                       : submitter_->submit(accesses_, [] {});
  for (const TaggedTensor& argument : arg.tensors) {
    if (argument.tensor.creator != 0 && !is_tracked(argument)) {
      scopes_.retain(argument.tensor, id, *submitter_);
    }
  }
  for (Tensor tensor : allocated) {
    tensor.creator = id;
    outputs.add(tensor);
  }
}

void Orchestrator::wait_for(const Tensor& element, bool is_write) {
  Runtime& runtime = device->runtime;
  if ((element.creator != 0 && !runtime.wait(element.creator)) ||
      !runtime.wait_for(
          {element.data<char>(), get_element_size(element.dtype), is_write})) {
    throw Abandoned();  // NOLINT(bugprone-std-exception-baseclass)
  }
}

std::uint64_t Orchestrator::get(const Tensor& element) {
  if (is_capturing_) {
    throw Fatal(
        kBadArguments,
        "get_tensor_data cannot be captured: a replay would not read the value "
        "again");
  }
  check(element);
  wait_for(element, false);
  std::uint64_t bits = 0;
  std::memcpy(&bits, element.data<char>(), get_element_size(element.dtype));
  return bits;
}

void Orchestrator::set(const Tensor& element, std::uint64_t bits) {
  check(element);
  check_writable(element);
  char* const data = element.data<char>();
  const std::size_t size = get_element_size(element.dtype);
  const auto store = [=] { std::memcpy(data, &bits, size); };
  if (is_capturing_) {
    submitter_->submit({writes(data, size)}, store);
  } else {
    wait_for(element, true);
    store();
  }
}

}  // namespace uncuda::tasks::cpu
