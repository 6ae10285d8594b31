// A CUDA context and memory in it, through the driver.
#pragma once

#include "probe/cublas/calls.h"

namespace uncuda::probe::cublas {

// There is no driver, or it sees no device.
struct NoDevice : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The calling thread's context if it has one, else device 0's primary context.
class Device {
 public:
  Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  // Makes the context current on this thread while it lasts.
  class Use {
   public:
    explicit Use(const Device& device);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    int (*pop_)(abi::Handle*);
  };

  // As in 89 for 8.9.
  int capability() const;

  // These need a `Use`, which must outlast the memory.
  using Memory = std::shared_ptr<void>;
  Memory allocate(std::size_t bytes) const;
  void upload(const Memory& memory, std::span<const std::byte> bytes) const;
  void download(const Memory& memory, std::span<std::byte> bytes) const;
  void synchronize() const;

 private:
  Library driver_;
  int device_ = 0;
  abi::Handle context_ = nullptr;
  // Null if the context is the caller's.
  int (*release_)(int) = nullptr;
};

}  // namespace uncuda::probe::cublas
