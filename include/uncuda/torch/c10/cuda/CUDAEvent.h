#pragma once

#include <c10/core/Event.h>
#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {
inline namespace virtual_gpu {

class CUDAEvent {
 public:
  CUDAEvent(unsigned flags = cudaEventDisableTiming)
      : event_(
            kPrivateUse1, (flags & cudaEventDisableTiming) != 0
                              ? EventFlag::PYTORCH_DEFAULT
                              : EventFlag::BACKEND_DEFAULT) {}

  bool isCreated() const {
    return event_.was_marked_for_recording();
  }
  DeviceIndex device_index() const {
    return event_.device_index();
  }
  bool query() const {
    return event_.query();
  }
  void record(const CUDAStream& stream = getCurrentCUDAStream()) {
    event_.record(stream);
  }
  void recordOnce(const CUDAStream& stream) {
    event_.recordOnce(stream);
  }
  void block(const CUDAStream& stream) {
    event_.block(stream);
  }
  float elapsed_time(const CUDAEvent& end) const {
    return static_cast<float>(event_.elapsedTime(end.event_));
  }
  void synchronize() const {
    event_.synchronize();
  }

 private:
  Event event_;
};

}  // namespace virtual_gpu
}  // namespace c10::cuda
