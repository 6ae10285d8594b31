#include <dlfcn.h>
#include <uncuda/tasks/chip_worker.h>
#include <uncuda/tasks/host_runtime.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <stdexcept>

#include "tasks/types/read_only.h"

namespace uncuda::tasks {
namespace {

void* open_library(const std::string& path, int flags) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | flags);
  if (handle == nullptr) {
    throw std::runtime_error("dlopen failed for " + path + ": " + dlerror());
  }
  return handle;
}

std::string cpu_runtime_path() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&cpu_runtime_path), &self);
  const std::string path = self.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + UNCUDA_CPU_RUNTIME;
}

std::vector<std::uint8_t> read_executor(const std::string& path) {
  std::vector<std::uint8_t> bytes;
  if (path.empty()) {
    return bytes;
  }
  std::FILE* file = std::fopen(path.c_str(), "rb");
  int error = errno;
  if (file != nullptr) {
    std::array<std::uint8_t, 4096> chunk{};
    while (std::feof(file) == 0 && std::ferror(file) == 0) {
      const std::size_t size = std::fread(chunk.data(), 1, chunk.size(), file);
      bytes.insert(bytes.end(), chunk.data(), chunk.data() + size);
    }
    error = std::ferror(file) != 0 ? errno : 0;
    std::fclose(file);
  }
  if (error != 0) {
    throw std::runtime_error(
        "cannot read " + path + ": " + std::strerror(error));
  }
  return bytes;
}

// A null callable is for the library to refuse.
void check_arguments(const void* callable, const ChipStorageTaskArgs& args) {
  if (callable != nullptr) {
    check_signature(
        callable, std::span(args.tensors)
                      .first(std::clamp(args.tensor_count(), 0, kMaxTensors)));
  }
}

// A loaded host runtime library.
struct Library {
  struct Close {
    void operator()(void* handle) const {
      dlclose(handle);
    }
  };

  explicit Library(const std::string& path)
      : handle(open_library(path, RTLD_LOCAL)) {}

  void* find(const char* name, bool is_required) const {
    void* symbol = dlsym(handle.get(), name);
    if (symbol == nullptr && is_required) {
      throw std::runtime_error(
          std::string("dlsym failed: the host runtime library has no ") + name);
    }
    return symbol;
  }

  void expect_success(const char* call, int code) const {
    if (code != 0) {
      const std::string reason =
          uncuda_last_error != nullptr ? uncuda_last_error() : "";
      throw std::runtime_error(
          std::string(call) + " failed with code " + std::to_string(code) +
          (reason.empty() ? "" : ": ") + reason);
    }
  }

  void check(const void* callable, const ChipCallConfig& config) const {
    if (uncuda_check != nullptr) {
      expect_success(
          "checking the run",
          uncuda_check(callable, config.block_dim, config.aicpu_thread_num));
    }
  }

  std::unique_ptr<void, Close> handle;
// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNCUDA_SYMBOL(name, is_required) \
  decltype(&::name) name =               \
      reinterpret_cast<decltype(&::name)>(find(#name, is_required))
  // NOLINTEND(bugprone-macro-parentheses)
  UNCUDA_SYMBOL(create_device_context, true);
  UNCUDA_SYMBOL(destroy_device_context, true);
  UNCUDA_SYMBOL(set_device, true);
  UNCUDA_SYMBOL(finalize_device, true);
  UNCUDA_SYMBOL(get_runtime_size, true);
  UNCUDA_SYMBOL(run_runtime, true);
  UNCUDA_SYMBOL(uncuda_last_error, false);
  UNCUDA_SYMBOL(uncuda_last_output_dir, false);
  UNCUDA_SYMBOL(uncuda_set_interruption, false);
  UNCUDA_SYMBOL(uncuda_check, false);
  UNCUDA_SYMBOL(uncuda_capture, false);
  UNCUDA_SYMBOL(uncuda_replay, false);
  UNCUDA_SYMBOL(uncuda_destroy_graph, false);
#undef UNCUDA_SYMBOL
};

// What a ChipGraph points to.
struct Recording {
  ~Recording() {
    if (graph != nullptr) {
      library->uncuda_destroy_graph(graph);
    }
  }

  std::shared_ptr<const Library> library;
  void* graph = nullptr;
};

}  // namespace

struct ChipWorker::State {
  // Holds `turn`. A signal handler that runs during a run must not wait for it.
  class Turn {
   public:
    explicit Turn(State& state) : lock_(state.turn) {
      if (state.is_running) {
        throw std::runtime_error("the ChipWorker was used inside its own run");
      }
    }

   private:
    std::lock_guard<std::recursive_mutex> lock_;
  };

  void require_device() const {
    if (!has_device) {
      throw std::runtime_error(
          is_initialized ? "ChipWorker device not set; call set_device() first"
                         : "ChipWorker not initialized, and device not set; "
                           "call init() and set_device() first");
    }
  }

  // Exceptions cannot cross the C ABI, so an interruption waits here.
  template <typename Call>
  void execute(const char* name, const InterruptionCheck& check, Call call) {
    struct Interruption {
      const InterruptionCheck& check;
      std::exception_ptr error;
    } interruption{check, nullptr};
    const auto must_stop = +[](void* data) {
      auto& asked = *static_cast<Interruption*>(data);
      try {
        asked.check();
        return false;
      } catch (...) {
        asked.error = std::current_exception();
        return true;
      }
    };
    if (library->uncuda_set_interruption != nullptr) {
      library->uncuda_set_interruption(
          context, check ? must_stop : nullptr, &interruption);
    }
    is_running = true;
    const int code = call();
    is_running = false;
    if (library->uncuda_last_output_dir != nullptr) {
      const std::lock_guard lock(summary_mutex);
      output_dir = library->uncuda_last_output_dir(context);
    }
    if (interruption.error) {
      std::rethrow_exception(interruption.error);
    }
    library->expect_success(name, code);
  }

  void drop_device() {
    if (has_device.exchange(false)) {
      device_id = -1;
      library->finalize_device(context);
    }
  }

  void unload() {
    drop_device();
    if (is_initialized.exchange(false)) {
      library->destroy_device_context(context);
    }
    is_finalized = true;
    aicpu_binary = {};
    aicore_binary = {};
    const std::lock_guard lock(summary_mutex);
    library = nullptr;
  }

  std::recursive_mutex turn;
  bool is_running = false;
  bool is_finalized = false;
  void* context = nullptr;
  std::vector<std::uint8_t> aicpu_binary;
  std::vector<std::uint8_t> aicore_binary;
  std::vector<std::uint8_t> scratch;
  std::atomic<bool> is_initialized = false;
  std::atomic<bool> has_device = false;
  std::atomic<int> device_id = -1;
  // Lets these two be read during a run.
  std::mutex summary_mutex;
  std::shared_ptr<const Library> library;
  std::string output_dir;
};

ChipWorker::ChipWorker() : state_(std::make_unique<State>()) {}

ChipWorker::~ChipWorker() {
  state_->unload();
}

void ChipWorker::init(
    const std::string& host_lib_path, const std::string& aicpu_path,
    const std::string& aicore_path, const std::string& sim_context_lib_path) {
  State& state = *state_;
  const State::Turn turn(state);
  if (state.is_finalized) {
    throw std::runtime_error(
        "ChipWorker already finalized; cannot reinitialize");
  }
  if (state.is_initialized) {
    throw std::runtime_error("ChipWorker already initialized");
  }
  if (!sim_context_lib_path.empty()) {
    open_library(sim_context_lib_path, RTLD_GLOBAL);
  }
  auto library = std::make_shared<const Library>(
      host_lib_path.empty() ? cpu_runtime_path() : host_lib_path);
  state.aicpu_binary = read_executor(aicpu_path);
  state.aicore_binary = read_executor(aicore_path);
  state.scratch.resize(library->get_runtime_size());
  state.context = library->create_device_context();
  if (state.context == nullptr) {
    throw std::runtime_error("create_device_context returned null");
  }
  const std::lock_guard lock(state.summary_mutex);
  state.library = std::move(library);
  state.is_initialized = true;
}

void ChipWorker::set_device(int device_id) {
  State& state = *state_;
  const State::Turn turn(state);
  if (!state.is_initialized) {
    throw std::runtime_error("ChipWorker not initialized; call init() first");
  }
  if (state.has_device) {
    throw std::runtime_error("device already set; call reset_device() first");
  }
  state.library->expect_success(
      "set_device", state.library->set_device(state.context, device_id));
  state.device_id = device_id;
  state.has_device = true;
}

void ChipWorker::reset_device() {
  const State::Turn turn(*state_);
  state_->drop_device();
}

void ChipWorker::finalize() {
  const State::Turn turn(*state_);
  state_->unload();
}

bool ChipWorker::initialized() const {
  return state_->is_initialized;
}

bool ChipWorker::device_set() const {
  return state_->has_device;
}

int ChipWorker::device_id() const {
  return state_->device_id;
}

void ChipWorker::check(
    const void* callable, const ChipCallConfig& config) const {
  std::unique_lock lock(state_->summary_mutex);
  state_->require_device();
  const auto library = state_->library;
  lock.unlock();
  library->check(callable, config);
}

void ChipWorker::check_for_cpu(
    const void* callable, const ChipCallConfig& config) {
  static const auto* const library = new Library(cpu_runtime_path());
  library->check(callable, config);
}

void ChipWorker::run(
    const void* callable, const ChipStorageTaskArgs& args,
    const ChipCallConfig& config, const InterruptionCheck& check_interruption) {
  State& state = *state_;
  const State::Turn turn(state);
  state.require_device();
  check_arguments(callable, args);
  state.execute("run_runtime", check_interruption, [&] {
    return state.library->run_runtime(
        state.context, state.scratch.data(), callable, &args, config.block_dim,
        config.aicpu_thread_num, state.device_id, state.aicpu_binary.data(),
        state.aicpu_binary.size(), state.aicore_binary.data(),
        state.aicore_binary.size(), config.enable_profiling,
        config.enable_dump_tensor);
  });
}

ChipGraph ChipWorker::capture(
    const void* callable, const ChipStorageTaskArgs& args,
    const ChipCallConfig& config, const InterruptionCheck& check_interruption) {
  State& state = *state_;
  const State::Turn turn(state);
  state.require_device();
  check_arguments(callable, args);
  const Library& library = *state.library;
  if (library.uncuda_capture == nullptr || library.uncuda_replay == nullptr ||
      library.uncuda_destroy_graph == nullptr) {
    throw std::runtime_error("this host runtime library cannot capture graphs");
  }
  auto recording = std::make_shared<Recording>();
  recording->library = state.library;
  state.execute("capture", check_interruption, [&] {
    return library.uncuda_capture(
        state.context, callable, &args, config.block_dim,
        config.aicpu_thread_num, config.enable_profiling,
        config.enable_dump_tensor, &recording->graph);
  });
  return recording;
}

void ChipWorker::replay(
    const ChipGraph& graph, const InterruptionCheck& check_interruption) {
  State& state = *state_;
  const State::Turn turn(state);
  state.require_device();
  const auto* recording = static_cast<const Recording*>(graph.get());
  if (recording == nullptr || recording->library != state.library) {
    throw std::runtime_error("the graph was captured by another ChipWorker");
  }
  state.execute("replay", check_interruption, [&] {
    return state.library->uncuda_replay(state.context, recording->graph);
  });
}

std::string ChipWorker::last_output_dir() const {
  const std::lock_guard lock(state_->summary_mutex);
  return state_->output_dir;
}

}  // namespace uncuda::tasks
