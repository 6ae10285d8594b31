#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/Stream.h>
#include <c10/cuda/CUDAFunctions.h>

namespace c10::cuda {
inline namespace virtual_gpu {

inline constexpr int max_compile_time_stream_priorities = 4;

// Work runs as it is issued, so a stream is only a name.
class CUDAStream {
 public:
  enum Unchecked { UNCHECKED };

  explicit CUDAStream(Unchecked /*tag*/, Stream stream) : stream_(stream) {}
  explicit CUDAStream(Stream stream) : stream_(stream) {
    TORCH_CHECK(stream.device_type() == kPrivateUse1, "Expected a CUDA stream");
  }

  bool operator==(const CUDAStream& other) const noexcept {
    return stream_ == other.stream_;
  }
  bool operator!=(const CUDAStream& other) const noexcept {
    return stream_ != other.stream_;
  }
  operator cudaStream_t() const {
    return stream();
  }
  operator Stream() const {
    return stream_;
  }

  DeviceType device_type() const {
    return stream_.device_type();
  }
  DeviceIndex device_index() const {
    return stream_.device_index();
  }
  Device device() const {
    return stream_.device();
  }
  StreamId id() const {
    return stream_.id();
  }
  bool query() const {
    return stream_.query();
  }
  void synchronize() const {
    stream_.synchronize();
  }
  cudaStream_t stream() const {
    return reinterpret_cast<cudaStream_t>(id());
  }
  Stream unwrap() const {
    return stream_;
  }
  StreamData3 pack3() const {
    return stream_.pack3();
  }
  static CUDAStream unpack3(StreamId id, DeviceIndex index, DeviceType type) {
    return CUDAStream(Stream::unpack3(id, index, type));
  }

  bool is_capturing() const {
    cudaStreamCaptureStatus status{};
    C10_CUDA_CHECK(cudaStreamIsCapturing(stream(), &status));
    return status != cudaStreamCaptureStatusNone;
  }
  // It is 0 for torch's own streams, whatever was asked for.
  int priority() const {
    int priority = 0;
    C10_CUDA_CHECK(cudaStreamGetPriority(stream(), &priority));
    return priority;
  }
  static std::tuple<int, int> priority_range() {
    return {0, 1 - max_compile_time_stream_priorities};
  }

 private:
  Stream stream_;
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex device = -1) {
  return CUDAStream(virtual_devices().getStream(virtual_device(device)));
}

inline CUDAStream getDefaultCUDAStream(DeviceIndex device = -1) {
  return CUDAStream(virtual_devices().getDefaultStream(virtual_device(device)));
}

inline CUDAStream getStreamFromPool(int priority = 0, DeviceIndex device = -1) {
  return CUDAStream(
      virtual_devices().getNewStream(virtual_device(device), priority));
}

inline CUDAStream getStreamFromExternal(
    cudaStream_t stream, DeviceIndex device) {
  return CUDAStream(Stream(
      Stream::UNSAFE, virtual_device(device),
      reinterpret_cast<StreamId>(stream)));
}

inline void setCurrentCUDAStream(CUDAStream stream) {
  virtual_devices().exchangeStream(stream);
}

inline std::ostream& operator<<(std::ostream& out, const CUDAStream& stream) {
  return out << stream.unwrap();
}

}  // namespace virtual_gpu
}  // namespace c10::cuda

template <>
struct std::hash<c10::cuda::CUDAStream> : std::hash<c10::Stream> {};
