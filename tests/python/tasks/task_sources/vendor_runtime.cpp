// A host runtime library with only the required functions. A run stores what it
// was given in its first tensor.
#include <uncuda/tasks/abi.h>
#include <uncuda/tasks/host_runtime.h>

#include <cstring>

void* create_device_context() {
  return new int(0);
}

void destroy_device_context(void* context) {
  delete static_cast<int*>(context);
}

int set_device(void*, int device_id) {
  return device_id < 8 ? 0 : -42;
}

int finalize_device(void* context) {
  ++*static_cast<int*>(context);
  return 0;
}

std::size_t get_runtime_size() {
  return 4096;
}

int run_runtime(
    void* context, void* runtime, const void*, const void* args, int block_dim,
    int threads, int device_id, const std::uint8_t* aicpu,
    std::size_t aicpu_size, const std::uint8_t* aicore, std::size_t aicore_size,
    int profiles, int dumps) {
  std::memset(runtime, 0, get_runtime_size());
  const std::array<int, 8> seen{
      *static_cast<int*>(context),
      block_dim,
      threads,
      device_id,
      aicpu[aicpu_size - 1],
      aicore[aicore_size - 1],
      profiles,
      dumps};
  const auto& given =
      *static_cast<const uncuda::tasks::ChipStorageTaskArgs*>(args);
  std::memcpy(given.tensor(0).data_as<void>(), seen.data(), sizeof seen);
  return -static_cast<int>(given.scalar(0));
}
