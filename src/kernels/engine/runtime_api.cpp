// The state behind CUDA's runtime calls.
#include <uncuda/kernels/engine.h>
#include <uncuda/kernels/runtime_state.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <unordered_set>

namespace uncuda::kernels {
namespace {

constexpr std::size_t kAlignment = 256;
// A GPU carves allocations out of large pages, so a kernel that strays a little
// harms nothing there. The margin after is a block's worth of floats.
constexpr std::size_t kMarginBefore = 512;
constexpr std::size_t kMarginAfter = 4096;
constexpr std::size_t kRounding = 512;

struct Allocations {
  // Never destroyed, since programs free memory in static destructors.
  static Allocations& get() {
    static auto* const allocations = new Allocations;
    return *allocations;
  }

  std::mutex mutex;
  std::unordered_set<void*> live;
};

std::size_t bytes_of_pages(int setting) {
  return static_cast<std::size_t>(sysconf(setting)) *
         static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

DeviceHooks& device_hooks() {
  static DeviceHooks hooks{[] { return 1; }, [] { return 0; }, [](int) {}};
  return hooks;
}

void* allocate(std::size_t bytes) {
  const std::size_t rounded = (bytes + kRounding - 1) / kRounding * kRounding;
  void* padded = nullptr;
  if (bytes > total_memory() ||
      posix_memalign(
          &padded, kAlignment, kMarginBefore + rounded + kMarginAfter) != 0) {
    return nullptr;
  }
  void* memory = static_cast<char*>(padded) + kMarginBefore;
  Allocations& allocations = Allocations::get();
  const std::scoped_lock lock(allocations.mutex);
  allocations.live.insert(memory);
  return memory;
}

bool release(void* memory) {
  Allocations& allocations = Allocations::get();
  const std::scoped_lock lock(allocations.mutex);
  if (allocations.live.erase(memory) == 0) {
    return false;
  }
  std::free(static_cast<char*>(memory) - kMarginBefore);
  return true;
}

std::size_t total_memory() {
  return bytes_of_pages(_SC_PHYS_PAGES);
}

std::size_t free_memory() {
#ifdef _SC_AVPHYS_PAGES
  return bytes_of_pages(_SC_AVPHYS_PAGES);
#else
  return total_memory();
#endif
}

}  // namespace uncuda::kernels
