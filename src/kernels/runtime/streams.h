// Work that is given to a stream runs at once, unless the stream is captured.
#pragma once

#include <uncuda/cuda/parts/streams.h>

#include <thread>

#include "kernels/runtime/graph.h"

namespace uncuda::kernels {

struct Capture {
  cudaGraph_t graph;
  cudaStreamCaptureMode mode;
  // The stream that began it, and whether the graph was made for it.
  const struct Stream* origin;
  bool owns_graph;
  std::thread::id thread = std::this_thread::get_id();
  std::uint64_t id = new_id();
  bool is_valid = true;
};

struct Stream {
  unsigned flags = cudaStreamDefault;
  // Negative for one that the runtime did not make.
  int device = -1;
  std::uint64_t id = new_id();
  Attributes attributes{};
  std::shared_ptr<Capture> capture{};
  // The nodes that the next one is to follow.
  std::vector<cudaGraphNode_t> last_nodes{};
};

// These three need `lock_runtime`. Any handle is a stream, since torch has its
// own.
Stream& stream_of(cudaStream_t handle);
bool is_legacy(cudaStream_t handle);
int device_of(cudaStream_t handle);

// While a thread has one, what it gives to any stream is run.
struct Running {
  Running();
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running();
};

// Throws if the capture has failed, or if this use of the stream makes one
// fail.
bool is_captured(cudaStream_t stream);
// For a stream that is captured.
CUgraphNode_st& record(cudaStream_t stream, Work work);
// Makes the stream part of the capture, after these nodes.
void join(
    Stream& stream, const std::shared_ptr<Capture>& capture,
    const std::vector<cudaGraphNode_t>& nodes);
// Records it, or runs it.
void submit(cudaStream_t stream, const cudaGraphNodeParams& parameters);

// Each throws, and makes the capture fail, where CUDA does not allow the call.
[[noreturn]] void invalidate(Capture& capture, cudaError_t error);
void forbid_in_capture(cudaStream_t stream);
void forbid_waiting_for_all();
// For a call such as cudaMalloc, which a capture's mode may allow.
void forbid_unsafe_call();

}  // namespace uncuda::kernels
