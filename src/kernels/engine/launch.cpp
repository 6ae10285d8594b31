// Spreads a grid's blocks over the task runtime.
#include "kernels/engine/launch.h"

#include <dlfcn.h>
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/runtime_state.h>
#include <uncuda/tasks/runtime.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

#include "kernels/engine/children.h"
#include "kernels/engine/faults.h"
#include "kernels/engine/per_thread.h"
#include "kernels/engine/residents.h"

__thread uint3 threadIdx;
__thread uint3 blockIdx;
__thread dim3 blockDim;
__thread dim3 gridDim;

namespace uncuda::kernels {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kInvalidValue = 1;
constexpr int kInvalidConfiguration = 9;
constexpr int kTooDeep = 65;
// Less work than this is done before another thread could start on it.
constexpr std::chrono::microseconds kWorthSharing{20};
constexpr std::uint64_t kTasksPerThread = 8;
// A program may install a signal handler at any time. Looking takes much longer
// than a launch, so it is done this often.
constexpr std::chrono::microseconds kBetweenSignalChecks{200};

struct Pending {
  Kernel kernel;
  std::size_t closure_bytes;
};

thread_local Pending pending{};
thread_local int latest_result = 0;
thread_local std::uint64_t launches = 0;

// torch's own threads, which spin after each of its operators. Borrowing them
// avoids competing with them, and follows `torch.set_num_threads`.
struct TorchThreads {
  static const TorchThreads& get() {
    static const TorchThreads threads;
    return threads;
  }

  TorchThreads() {
    if (void* torch = loaded_library("libtorch_cpu.", "GOMP_parallel")) {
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
  auto& holder = per_thread<Holder>();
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

bool has_right_thread(const Fault& fault, const Launch& kernel) {
  return kernel.run_traced == nullptr ||
         (kernel.locates_own_faults && !fault.is_signal);
}

// Returns the time.
Clock::time_point keep_watching_for_signals() {
  static std::atomic<Clock::time_point> next_check;
  auto now = Clock::now();
  if (now >= next_check.load(std::memory_order_acquire)) {
    watch_for_signals();
    now = Clock::now();
    next_check = now + kBetweenSignalChecks;
  }
  return now;
}

// Runs the blocks again, from the one that failed, to find the thread.
Fault with_thread(
    Fault fault, const Launch& kernel, Block first, unsigned count) {
  if (has_right_thread(fault, kernel)) {
    return fault;
  }
  if (const unsigned done = fault.block.x - first.index.x; done < count) {
    first.index.x += done;
    count -= done;
  }
  fault.block = first.index;
  fault.thread.reset();
  return run_guarded(kernel.run_traced, kernel.closure, first, count)
      .value_or(fault);
}

struct Grid {
  std::uint64_t blocks() const {
    return std::uint64_t{size.x} * size.y * size.z;
  }

  Block block_at(std::uint64_t rank) const {
    const std::uint64_t row = rank / size.x;
    return {
        {static_cast<unsigned>(rank % size.x),
         static_cast<unsigned>(row % size.y),
         static_cast<unsigned>(row / size.y)},
        block,
        size,
        block.x};
  }

  // A block that has failed is not run again, since it might wait for ever.
  void run_all_resident(bool is_cooperative) {
    keep_watching_for_signals();
    fault = run_resident(blocks(), is_cooperative, [this](std::uint64_t rank) {
      Children::current() = &children;
      return run_guarded(kernel.run, kernel.closure, block_at(rank), 1);
    });
    if (fault && !has_right_thread(*fault, kernel)) {
      fault->thread.reset();
    }
  }

  // Blocks after one that has failed are left out. Those before it still run,
  // so that the fault which is reported does not depend on timing.
  void run(std::uint64_t begin, std::uint64_t end) {
    Children::current() = &children;
    while (begin < end && begin < failed_at.load(std::memory_order_relaxed)) {
      const Block first = block_at(begin);
      const auto count =
          std::min<std::uint64_t>(end - begin, size.x - first.index.x);
      if (auto found = run_guarded(kernel.run, kernel.closure, first, count)) {
        keep(with_thread(*std::move(found), kernel, first, count), begin);
      }
      begin += count;
    }
  }

  void keep(Fault found, std::uint64_t at) {
    const std::scoped_lock lock(mutex);
    if (at < failed_at) {
      failed_at = at;
      fault = std::move(found);
    }
  }

  void share(std::uint64_t begin, std::uint64_t end) {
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
  void run_all() {
    thread_local struct {
      const char* kernel;
      std::chrono::duration<double> per_block;
    } last{};
    const std::uint64_t total = blocks();
    const auto start = keep_watching_for_signals();
    std::uint64_t sample = total / 256;
    run(0, sample);
    const auto count = [](std::uint64_t blocks) {
      return static_cast<double>(blocks);
    };
    if (sample != 0) {
      last = {kernel.name, (Clock::now() - start) / count(sample)};
    }
    if (kernel.is_serial || (last.kernel == kernel.name &&
                             last.per_block * count(total) < kWorthSharing)) {
      run(sample, total);
    } else {
      // A GPU starts blocks in order. Products that are split along z count on
      // it: the first layer clears the result, to which the others add.
      const std::uint64_t layer = total / size.z;
      if (sample < layer && layer < total) {
        share(sample, layer);
        sample = layer;
      }
      share(sample, total);
    }
    last = {kernel.name, (Clock::now() - start) / count(total)};
  }

  const Launch& kernel;
  dim3 size;
  dim3 block;
  std::atomic<std::uint64_t> failed_at{UINT64_MAX};
  std::mutex mutex{};
  std::optional<Fault> fault{};
  Children children{};
};

// `start`, with a choice of what to do about a fault.
int start_with(
    const Launch& launch, dim3 grid, dim3 block, std::size_t shared_bytes,
    void (*on_fault)(const Fault&, const char*)) {
  const bool is_cooperative = std::exchange(starts_cooperatively(), false);
  if (const int error = check_configuration(grid, block, shared_bytes)) {
    return error;
  }
  if (const int earlier = pending_fault(); earlier != 0) {
    return earlier;
  }
  if (launch_filter() == nullptr ||
      !launch_filter()(launch.arguments, launch.argument_bytes)) {
    launches += launch.is_callers_to_replay ? 0 : 1;
    Grid all{launch, grid, block};
    if (is_cooperative || launch.waits_for_other_blocks) {
      all.run_all_resident(is_cooperative);
    } else {
      all.run_all();
    }
    if (const auto where = all.children.too_deep_in(); where && !all.fault) {
      all.fault = {
          kTooDeep, "its launches are nested more than " +
                        std::to_string(Children::kDeepest) + " deep"};
      all.fault->block = *where;
    }
    if (all.fault) {
      on_fault(*all.fault, launch.name);
    } else {
      all.children.run();
    }
  }
  return 0;
}

// What release 0.1.0 compiled learns of a fault in no other way.
[[noreturn]] void throw_fault(const Fault& fault, const char* kernel) {
  Fault in_block = fault;
  in_block.thread.reset();
  throw std::runtime_error("CUDA error: " + describe(in_block, kernel));
}

}  // namespace

int& last_error() {
  thread_local int error = 0;
  return is_in_kernel() ? Children::current()->last_error() : error;
}

int check_configuration(dim3 grid, dim3 block, std::size_t shared_bytes) {
  if (!fits(grid, kMaxGrid) || !fits(block, kMaxBlock) ||
      block.x * block.y * block.z > kMaxBlockThreads) {
    return last_error() = kInvalidConfiguration;
  }
  return shared_bytes > kMaxSharedBytes ? last_error() = kInvalidValue : 0;
}

bool& starts_cooperatively() {
  thread_local bool is_set = false;
  return is_set;
}

// Lets the capture of a CUDA graph notice the launches that it cannot record.
extern "C" std::uint64_t uncuda_launch_count() {
  return launches;
}

unsigned processor_count() {
  const TorchThreads& torch = TorchThreads::get();
  return torch.exist() ? torch.count() : runtime().threads();
}

void* dynamic_shared_memory() {
  struct alignas(128) Memory {
    std::array<std::byte, kMaxSharedBytes> bytes;
  };
  return &per_thread<Memory>();
}

LaunchFilter& launch_filter() {
  static LaunchFilter filter = nullptr;
  return filter;
}

void set_pending(const Kernel& kernel) {
  set_pending(kernel, 0);
}

void set_pending(const Kernel& kernel, std::size_t closure_bytes) {
  if (const Kernel old = std::exchange(pending, {kernel, closure_bytes}).kernel;
      old.run != nullptr) {
    old.destroy(old.closure);
  }
}

void launch(
    dim3 grid, dim3 block, std::size_t shared_bytes, const void* /*stream*/) {
  const auto [kernel, closure_bytes] = std::exchange(pending, {});
  if (kernel.run == nullptr) {
    return;
  }
  const std::unique_ptr<const void, void (*)(const void*)> owner(
      kernel.closure, kernel.destroy);
  start_with(
      {kernel.name, kernel.run, nullptr, kernel.closure, kernel.closure,
       closure_bytes},
      grid, block, shared_bytes, throw_fault);
}

int start(
    const Launch& launch, dim3 grid, dim3 block, std::size_t shared_bytes) {
  return latest_result = start_with(launch, grid, block, shared_bytes, report);
}

int result_of_launch() {
  return latest_result;
}

}  // namespace uncuda::kernels
