// The host runtime library's C interface.
#include <pthread.h>
#include <uncuda/tasks/host_runtime.h>

#include "tasks/cpu_runtime/orchestrator.h"

using namespace uncuda::tasks;
using namespace uncuda::tasks::cpu;

namespace {

thread_local std::string last_error;

// How many forks lie between this process and the one that loaded the library.
unsigned generation = 0;
[[maybe_unused]] const int registered =
    pthread_atfork(nullptr, nullptr, [] { ++generation; });

struct Context {
  ~Context() {
    drop_device();
  }

  // A forked child lacks the device's threads, so it can only abandon it.
  void drop_device() {
    if (device_generation == generation) {
      delete device;
    }
    device = nullptr;
  }

  void make_device() {
    drop_device();
    device = new Device;
    device_generation = generation;
  }

  Device* start(const Settings& settings) {
    if (device == nullptr) {
      throw Fatal(kBadArguments, "no device is set");
    }
    if (device_generation != generation) {
      make_device();
    }
    device->start(settings, interruption);
    return device;
  }

  Device* device = nullptr;
  unsigned device_generation = 0;
  Interruption interruption;
  std::unique_ptr<Orchestrator> orchestrator;
};

struct Captured {
  Settings settings{};
  // It owns the outputs' memory.
  Orchestrator orchestrator;
  Graph graph;
};

Context& context_at(void* address) {
  return *static_cast<Context*>(address);
}

template <typename Call>
int status_of(Call call) {
  try {
    call();
    return 0;
  } catch (...) {
    const Fatal fatal = current_fatal();
    last_error = fatal.what();
    return -fatal.code;
  }
}

Program& checked_program(
    const void* callable, int block_dim, int aicpu_thread_num) {
  if (block_dim < 1 || block_dim > 24) {
    throw Fatal(kBadArguments, "block_dim must be 1 to 24");
  }
  if (aicpu_thread_num < 1 || aicpu_thread_num > 4) {
    throw Fatal(kBadArguments, "aicpu_thread_num must be 1 to 4");
  }
  // One block is always allowed: it is the default of the calls by address.
  if (block_dim > 1 && block_dim % std::max(aicpu_thread_num - 1, 1) != 0) {
    throw Fatal(
        kBadArguments,
        "block_dim must be a multiple of the number of schedulers, "
        "aicpu_thread_num - 1");
  }
  if (callable == nullptr) {
    throw Fatal(kBadArguments, "the callable is null");
  }
  return load(
      *static_cast<const ChipCallableHeader*>(callable),
      Orchestrator::kOperations);
}

}  // namespace

void* create_device_context() {
  return new (std::nothrow) Context;
}

void destroy_device_context(void* context) {
  delete static_cast<Context*>(context);
}

int set_device(void* context, int device_id) {
  return status_of([&] {
    if (device_id < 0) {
      throw Fatal(kBadArguments, "a device's id cannot be negative");
    }
    context_at(context).orchestrator = std::make_unique<Orchestrator>();
    context_at(context).make_device();
  });
}

int finalize_device(void* context) {
  context_at(context).drop_device();
  context_at(context).orchestrator = nullptr;
  return 0;
}

std::size_t get_runtime_size() {
  return 0;
}

int run_runtime(
    void* context, void* /*runtime*/, const void* callable, const void* args,
    int block_dim, int aicpu_thread_num, int /*device_id*/,
    const std::uint8_t* /*aicpu_binary*/, std::size_t /*aicpu_size*/,
    const std::uint8_t* /*aicore_binary*/, std::size_t /*aicore_size*/,
    int enable_profiling, int enable_dump_tensor) {
  return status_of([&] {
    Program& program = checked_program(callable, block_dim, aicpu_thread_num);
    const Settings settings{
        block_dim, enable_profiling != 0, enable_dump_tensor != 0};
    Device* device = context_at(context).start(settings);
    Orchestrator& orchestrator = *context_at(context).orchestrator;
    orchestrator.device = device;
    orchestrator.orchestrate(
        program, *static_cast<const ChipStorageTaskArgs*>(args), settings,
        nullptr);
    device->finish();
  });
}

const char* uncuda_last_error() {
  return last_error.c_str();
}

const char* uncuda_last_output_dir(void* context) {
  const Device* device = context_at(context).device;
  return device != nullptr ? device->output_dir.c_str() : "";
}

void uncuda_set_interruption(
    void* context, bool (*must_stop)(void*), void* data) {
  context_at(context).interruption = {must_stop, data};
}

int uncuda_check(const void* callable, int block_dim, int aicpu_thread_num) {
  return status_of(
      [&] { checked_program(callable, block_dim, aicpu_thread_num); });
}

int uncuda_capture(
    void* context, const void* callable, const void* args, int block_dim,
    int aicpu_thread_num, int enable_profiling, int enable_dump_tensor,
    void** graph) {
  return status_of([&] {
    Program& program = checked_program(callable, block_dim, aicpu_thread_num);
    auto captured = std::make_unique<Captured>();
    captured->settings = {
        block_dim, enable_profiling != 0, enable_dump_tensor != 0};
    Orchestrator& orchestrator = captured->orchestrator;
    orchestrator.device = context_at(context).start({block_dim, false, false});
    orchestrator.orchestrate(
        program, *static_cast<const ChipStorageTaskArgs*>(args),
        captured->settings, &captured->graph);
    orchestrator.device->finish();
    *graph = captured.release();
  });
}

int uncuda_replay(void* context, void* graph) {
  return status_of([&] {
    Captured& captured = *static_cast<Captured*>(graph);
    Device* device = context_at(context).start(captured.settings);
    captured.orchestrator.device = device;
    try {
      device->runtime.replay(captured.graph);
    } catch (...) {
      device->stop(current_fatal());
    }
    device->finish();
  });
}

void uncuda_destroy_graph(void* graph) {
  delete static_cast<Captured*>(graph);
}
