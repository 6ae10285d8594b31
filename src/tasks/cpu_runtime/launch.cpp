#include "tasks/cpu_runtime/launch.h"

#include <cstdlib>

namespace uncuda::tasks::cpu {
namespace {

constexpr std::chrono::milliseconds kInterruptionInterval{50};

unsigned chosen_threads() {
  const char* text = std::getenv("UNCUDA_TASKS_THREADS");
  if (text == nullptr || *text == '\0') {
    return 0;
  }
  char* end = nullptr;
  const long count = std::strtol(text, &end, 10);
  if (*end != '\0' || count < 1 || count > 1024) {
    throw Fatal(kBadArguments, "UNCUDA_TASKS_THREADS must be 1 to 1024");
  }
  return count;
}

}  // namespace

Device::Device()
    : runtime({.threads = chosen_threads(), .check_interruption = [this] {
                 must_stop();
               }}) {}

void Device::start(const Settings& given, Interruption interruption) {
  settings = given;
  running_thread_ = std::this_thread::get_id();
  interruption_ = interruption;
  next_look_ = Recorder::Clock::now() + kInterruptionInterval;
  is_interrupted_ = false;
  is_stopped_ = false;
  reason_.reset();
  recorder.reset();
  output_dir.clear();
  if (settings.traces || settings.dumps) {
    output_dir = recorder.emplace(settings.traces, settings.dumps).folder();
  }
}

void Device::finish() {
  std::optional<Fatal> failure;
  try {
    runtime.drain();
  } catch (...) {
    failure = current_fatal();
  }
  if (recorder) {
    recorder->finish();
    recorder.reset();
  }
  if (failure) {
    throw Fatal(*failure);
  }
  if (reason_) {
    throw Fatal(*reason_);
  }
}

void Device::stop(const Fatal& reason) {
  if (!is_stopped_.exchange(true)) {
    reason_ = reason;
    runtime.cancel();
  }
}

bool Device::must_stop() {
  if (interruption_.must_stop != nullptr &&
      std::this_thread::get_id() == running_thread_ && !is_interrupted_) {
    if (const auto now = Recorder::Clock::now(); now >= next_look_) {
      next_look_ = now + kInterruptionInterval;
      if (interruption_.must_stop(interruption_.data)) {
        is_interrupted_ = true;
        stop({kRaisedByUser, "the run was interrupted"});
      }
    }
  }
  return is_stopped_;
}

void Launch::call(const Core& core, int block) const {
  Device& on = **device;
  const BlockContext block_context{block, block_num};
  const CoreContext core_context{
      core.sub_block_id,
      [](void* run) { return static_cast<Device*>(run)->must_stop(); }, &on};
  std::array<std::int64_t, kCoreSlot + 1> args;
  std::int64_t* slot = args.data();
  for (const TaggedTensor& each : tensors) {
    *slot++ = reinterpret_cast<std::int64_t>(&each.tensor);
  }
  std::copy(scalars.begin(), scalars.end(), slot);
  args[kBlockSlot] = reinterpret_cast<std::int64_t>(&block_context);
  args[kCoreSlot] = reinterpret_cast<std::int64_t>(&core_context);
  const auto start = on.settings.traces ? Recorder::Clock::now()
                                        : Recorder::Clock::time_point();
  try {
    core.kernel->entry(args.data());
  } catch (...) {
    throw current_fatal(
        "kernel " + std::to_string(core.kernel->func_id) + " failed in task " +
        std::to_string(number) + ": ");
  }
  if (on.settings.traces && on.recorder) {
    on.recorder->trace({number, core.kernel->func_id, block, core.name}, start);
  }
}

void Launch::run_together(int first_block, int blocks) const {
  Device& on = **device;
  std::atomic<bool> has_failed = false;
  std::exception_ptr error;
  on.crew.run(
      blocks * core_count,
      [&](int index) {
        try {
          call(cores[index % core_count], first_block + index / core_count);
        } catch (...) {
          if (!has_failed.exchange(true)) {
            error = std::current_exception();
          }
          // The others may be waiting for this one.
          on.stop(current_fatal());
        }
      },
      [&] { on.must_stop(); });
  if (error) {
    std::rethrow_exception(error);
  }
}

void Launch::run_block(int block) const {
  if (block_num > 1 && (*device)->must_stop()) {
    return;
  }
  if (core_count == 1) {
    call(cores[0], block);
  } else {
    run_together(block, 1);
  }
}

void Launch::run_all_blocks() const {
  dump(false);
  if (starts_together) {
    run_together(0, block_num);
  } else {
    for (int block = 0; block < block_num && !(*device)->is_stopped();
         ++block) {
      run_block(block);
    }
  }
  dump(true);
}

// Where the kernel's signature is silent, the tag decides.
void Launch::dump(bool is_after) const {
  Device& on = **device;
  if (!on.settings.dumps || !on.recorder) {
    return;
  }
  constexpr std::array kByTag{
      ArgDirection::IN, ArgDirection::OUT, ArgDirection::INOUT,
      ArgDirection::OUT, ArgDirection::INOUT};
  const auto& declared = cores[0].kernel->directions;
  for (std::size_t slot = 0; slot < tensors.size(); ++slot) {
    const auto& [tensor, tag] = tensors[slot];
    const ArgDirection direction =
        slot < declared.size() ? declared[slot] : kByTag[static_cast<int>(tag)];
    if (direction != (is_after ? ArgDirection::IN : ArgDirection::OUT)) {
      on.recorder->dump(
          number, static_cast<int>(slot), is_after ? "after" : "before",
          tensor);
    }
  }
}

}  // namespace uncuda::tasks::cpu
