#include "sim/strict.h"

#include <pthread.h>
#include <torch/version.h>

#include <mutex>

#include "sim/strict_rules.h"

namespace uncuda::sim {
namespace {

constexpr int kCudaErrorAssert = 710;
constexpr int kCudaErrorCaptureUnsupported = 900;

// How the CPU's kernels say what CUDA's assert on the device.
constexpr std::array kAssertedOnDevice{
    "is out of bounds for dimension",
    "is out of bounds.",
    "index out of range in self",
    "out of range: tried to access",
    "out of DATA bounds",
    "Expected idx >= 0",
    "Found an invalid max index",
    "should be between 0 and 1",
    "probability tensor contains",
    "invalid multinomial distribution"};

[[noreturn]] void raise_cuda_error(
    [[maybe_unused]] int code, const std::string& text) {
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 8
  throw c10::AcceleratorError(
      {__func__, __FILE__, __LINE__}, code, "CUDA error: " + text);
#else
  TORCH_CHECK(false, "CUDA error: ", text);
#endif
}

// uncuda's stand-ins for CUDA's libraries work in ways of their own.
bool is_excused() {
  return check_settings.hooks.is_stand_in();
}

class Strict final : public Checker {
 public:
  Strict() {
    pthread_atfork(nullptr, nullptr, [] {
      strict().is_bad_fork_ = strict().is_used_.load();
    });
  }

  static Strict& strict() {
    static auto* const it = new Strict;
    return *it;
  }

  void reset() {
    sync_debug_mode = 0;
    has_failed_ = false;
  }

  void before(const OperatorCall& call) override {
    allocating();
    if (const auto refusal = refusal_of(call); refusal && !is_excused()) {
      refusal();
    }
  }

  void failed(const OperatorCall& call, const c10::Error& error) override {
    const std::string_view text = error.what_without_backtrace();
    const auto says = [text](const char* part) {
      return text.find(part) != std::string_view::npos;
    };
    if ((call.name == "_assert_async" && !says("is ambiguous")) ||
        (!call.name.empty() && std::ranges::any_of(kAssertedOnDevice, says) &&
         !says("with size 0"))) {
      const std::string cause =
          call.op.schema().name() + ": " + std::string(text);
      if (const std::lock_guard lock(mutex_); !has_failed_.exchange(true)) {
        first_failure_ = cause;
      }
      raise_cuda_error(
          kCudaErrorAssert, "device-side assert triggered\nIn " + cause);
    }
  }

  void allocating() override {
    is_used_.store(true, std::memory_order_relaxed);
    TORCH_CHECK(
        !is_bad_fork_,
        "Cannot re-initialize CUDA in forked subprocess. To use CUDA with "
        "multiprocessing, you must use the "
        "'spawn' start method");
    if (has_failed_.load(std::memory_order_relaxed)) {
      const std::lock_guard lock(mutex_);
      raise_cuda_error(
          kCudaErrorAssert,
          "device-side assert triggered\nOn a GPU, every call fails from then "
          "on. It was in " +
              first_failure_);
    }
  }

  void host_will_wait(HostWait wait) override {
    if (has_failed_) {
      allocating();
    }
    const bool is_reported =
        sync_debug_mode != 0 && wait == HostWait::kForStream;
    if (!(is_capturing || is_reported) || is_excused()) {
      return;
    }
    if (is_capturing) {
      raise_cuda_error(
          kCudaErrorCaptureUnsupported,
          wait == HostWait::kForStaging
              ? "operation not permitted when stream is capturing\nOnly pinned "
                "memory can be copied in a CUDA graph."
              : "operation not permitted when stream is capturing\nThe host "
                "cannot wait for the GPU in a CUDA graph.");
    }
    TORCH_CHECK(sync_debug_mode == 1, "called a synchronizing CUDA operation");
    TORCH_WARN("called a synchronizing CUDA operation");
  }

  std::atomic<std::int64_t> sync_debug_mode{0};

 private:
  std::atomic<bool> is_used_{false};
  bool is_bad_fork_ = false;
  std::atomic<bool> has_failed_{false};
  std::mutex mutex_;
  std::string first_failure_;
};

}  // namespace

Checker& fresh_strict_checker() {
  Strict::strict().reset();
  return Strict::strict();
}

void set_sync_debug_mode(std::int64_t mode) {
  Strict::strict().sync_debug_mode = mode;
}

}  // namespace uncuda::sim
