// Spreads a grid's blocks over the task runtime.
#include "kernels/engine/launch.h"

#include <dlfcn.h>
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/runtime_state.h>
#include <uncuda/tasks/runtime.h>
#include <unistd.h>

#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>

__thread uint3 threadIdx;
__thread uint3 blockIdx;
__thread dim3 blockDim;
__thread dim3 gridDim;

namespace uncuda::kernels {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kInvalidValue = 1;
constexpr int kInvalidConfiguration = 9;
// Less work than this is done before another thread could start on it.
constexpr std::chrono::microseconds kWorthSharing{20};
constexpr std::uint64_t kTasksPerThread = 8;

thread_local Kernel pending{};
thread_local std::size_t pending_bytes = 0;
thread_local std::uint64_t launches = 0;

// torch's own threads, which spin after each of its operators. Borrowing them
// avoids competing with them, and follows `torch.set_num_threads`.
struct TorchThreads {
  static const TorchThreads& get() {
    static const TorchThreads threads;
    return threads;
  }

  TorchThreads() {
    if (void* torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD)) {
      run = reinterpret_cast<decltype(run)>(dlsym(torch, "GOMP_parallel"));
      count = reinterpret_cast<decltype(count)>(
          dlsym(torch, "_ZN2at15get_num_threadsEv"));
    }
  }

  bool exist() const {
    return run != nullptr && count != nullptr;
  }

  void (*run)(void (*)(void*), void*, unsigned, unsigned) = nullptr;
  int (*count)() = nullptr;
};

// One for each thread that launches.
tasks::Runtime& runtime() {
  struct Holder {
    // A forked child has none of its workers, and cannot stop them.
    void abandon_if_forked() {
      if (std::exchange(process, getpid()) != getpid()) {
        [[maybe_unused]] const auto* leaked = runtime.release();
      }
    }
    ~Holder() {
      abandon_if_forked();
    }

    pid_t process = 0;
    std::unique_ptr<tasks::Runtime> runtime;
  };
  thread_local Holder holder;
  holder.abandon_if_forked();
  if (!holder.runtime) {
    holder.runtime = std::make_unique<tasks::Runtime>(
        tasks::RuntimeOptions{TorchThreads::get().exist() ? 1U : 0U, 4096});
  }
  return *holder.runtime;
}

bool fits(dim3 size, dim3 limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

struct Grid {
  void run(std::uint64_t begin, std::uint64_t end) const {
    while (begin < end) {
      const std::uint64_t row = begin / size.x;
      const uint3 first{
          static_cast<unsigned>(begin % size.x),
          static_cast<unsigned>(row % size.y),
          static_cast<unsigned>(row / size.y)};
      const auto count = std::min<std::uint64_t>(end - begin, size.x - first.x);
      try {
        kernel.run(kernel.closure, {first, block, size, block.x}, count);
      } catch (const std::exception& error) {
        throw std::runtime_error(
            "CUDA error: kernel " + std::string(kernel.name) +
            " failed in block [" + std::to_string(blockIdx.x) + "," +
            std::to_string(blockIdx.y) + "," + std::to_string(blockIdx.z) +
            "]: " + error.what());
      }
      begin += count;
    }
  }

  void share(std::uint64_t begin, std::uint64_t end) const {
    const unsigned threads = processor_count();
    if (threads == 1 || end - begin == 1) {
      run(begin, end);
      return;
    }
    tasks::Runtime& tasks = runtime();
    const std::uint64_t step =
        ((end - begin - 1) / (threads * kTasksPerThread)) + 1;
    for (; begin < end; begin += step) {
      tasks.submit({}, [this, begin, stop = std::min(begin + step, end)] {
        run(begin, stop);
      });
    }
    if (const TorchThreads& torch = TorchThreads::get(); torch.exist()) {
      torch.run(
          [](void* it) { static_cast<tasks::Runtime*>(it)->help(); }, &tasks,
          threads, 0);
    }
    tasks.drain();
  }

  // Starts alone, to learn whether the rest is worth sharing. A grid of a few
  // blocks cannot spare one for that, so it goes by the kernel's last launch.
  void run_all() const {
    thread_local struct {
      const char* kernel;
      std::chrono::duration<double> per_block;
    } last{};
    const std::uint64_t total = std::uint64_t{size.x} * size.y * size.z;
    const auto start = Clock::now();
    const std::uint64_t sample = total / 256;
    run(0, sample);
    const auto count = [](std::uint64_t blocks) {
      return static_cast<double>(blocks);
    };
    if (sample != 0) {
      last = {kernel.name, (Clock::now() - start) / count(sample)};
    }
    if (last.kernel == kernel.name &&
        last.per_block * count(total) < kWorthSharing) {
      run(sample, total);
    } else {
      share(sample, total);
    }
    last = {kernel.name, (Clock::now() - start) / count(total)};
  }

  Launch kernel;
  dim3 size;
  dim3 block;
};

}  // namespace

int& last_error() {
  thread_local int error = 0;
  return error;
}

// Lets the capture of a CUDA graph notice the launches that it cannot record.
extern "C" std::uint64_t uncuda_launch_count() {
  return launches;
}

unsigned processor_count() {
  const TorchThreads& torch = TorchThreads::get();
  return torch.exist() ? torch.count() : runtime().threads();
}

void fault(const char* message) {
  throw std::runtime_error(message);
}

void* dynamic_shared_memory() {
  struct alignas(128) Memory {
    std::array<std::byte, kMaxSharedBytes> bytes;
  };
  thread_local const auto memory = std::make_unique<Memory>();
  return memory.get();
}

LaunchFilter& launch_filter() {
  static LaunchFilter filter = nullptr;
  return filter;
}

void set_pending(const Kernel& kernel) {
  set_pending(kernel, 0);
}

void set_pending(const Kernel& kernel, std::size_t closure_bytes) {
  pending_bytes = closure_bytes;
  if (const Kernel old = std::exchange(pending, kernel); old.run != nullptr) {
    old.destroy(old.closure);
  }
}

void launch(
    dim3 grid, dim3 block, std::size_t shared_bytes, const void* /*stream*/) {
  const Kernel kernel = std::exchange(pending, {});
  // The other branch of `c ? a<<<...>>>() : b<<<...>>>()`.
  if (kernel.run == nullptr) {
    return;
  }
  const std::unique_ptr<const void, void (*)(const void*)> owner(
      kernel.closure, kernel.destroy);
  start(
      {kernel.name, kernel.run, nullptr, kernel.closure, kernel.closure,
       pending_bytes},
      grid, block, shared_bytes);
}

int start(
    const Launch& launch, dim3 grid, dim3 block, std::size_t shared_bytes) {
  if (!fits(grid, kMaxGrid) || !fits(block, kMaxBlock) ||
      block.x * block.y * block.z > kMaxBlockThreads) {
    return last_error() = kInvalidConfiguration;
  }
  if (shared_bytes > kMaxSharedBytes) {
    return last_error() = kInvalidValue;
  }
  if (launch_filter() == nullptr ||
      !launch_filter()(launch.arguments, launch.argument_bytes)) {
    ++launches;
    Grid{launch, grid, block}.run_all();
  }
  return 0;
}

}  // namespace uncuda::kernels
