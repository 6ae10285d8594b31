// Recording what streams are given, as a graph.
#include <uncuda/kernels/enqueue.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>

#include "kernels/engine/registry.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/checking.h"
#include "kernels/runtime/cooperation.h"
#include "kernels/runtime/streams.h"

namespace uncuda::kernels {
namespace {

using CapturedStreams = std::set<Stream*>;

// Lets a call pass without the lock.
std::atomic<int> open_captures{0};
thread_local int running = 0;
thread_local cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

template <typename Test>
void invalidate_if(const Test& test, cudaError_t error) {
  if (is_capture_open()) {
    const auto lock = lock_runtime();
    for (const Stream* stream : lasting<CapturedStreams>()) {
      if (test(*stream)) {
        invalidate(*stream->capture, error);
      }
    }
  }
}

void begin(
    cudaStream_t handle, cudaStreamCaptureMode mode, cudaGraph_t graph,
    const std::vector<cudaGraphNode_t>& after) {
  need(!is_legacy(handle), cudaErrorStreamCaptureUnsupported);
  Stream& stream = stream_of(handle);
  need(!stream.capture, cudaErrorIllegalState);
  if (card_hooks().charge != nullptr) {
    tell_once(
        "cudaStreamBeginCapture records CUDA's calls, but torch's operators "
        "run at once; use torch.cuda.graph for those");
  }
  join(
      stream,
      std::make_shared<Capture>(Capture{
          graph != nullptr ? graph : new CUgraph_st, mode, &stream,
          graph == nullptr}),
      after);
  ++open_captures;
}

std::set<cudaGraphNode_t> with_all_before(std::vector<cudaGraphNode_t> nodes) {
  std::set<cudaGraphNode_t> found;
  while (!nodes.empty()) {
    cudaGraphNode_t node = nodes.back();
    nodes.pop_back();
    if (found.insert(node).second) {
      for (const auto& edge : node->edges) {
        nodes.push_back(edge.from);
      }
    }
  }
  return found;
}

// Returns whether the work of the other streams had joined that of the origin.
bool end(const Capture& capture) {
  const std::set<cudaGraphNode_t> joined =
      with_all_before(capture.origin->last_nodes);
  bool has_joined = true;
  std::erase_if(lasting<CapturedStreams>(), [&](Stream* stream) {
    if (stream->capture.get() != &capture) {
      return false;
    }
    for (cudaGraphNode_t node : std::exchange(stream->last_nodes, {})) {
      has_joined = has_joined && joined.contains(node);
    }
    stream->capture.reset();
    return true;
  });
  --open_captures;
  return has_joined;
}

std::vector<cudaGraphNode_t> nodes_of(
    cudaGraph_t graph, const cudaGraphNode_t* nodes, size_t count) {
  edges_from(given(graph), nodes, nullptr, count);
  return {nodes, nodes + count};
}

}  // namespace

bool is_capture_open() {
  return open_captures.load(std::memory_order_relaxed) != 0 && running == 0 &&
         !is_in_kernel();
}

Running::Running() {
  ++running;
}

Running::~Running() {
  --running;
}

void invalidate(Capture& capture, cudaError_t error) {
  capture.is_valid = false;
  throw Failure{error};
}

bool is_captured(cudaStream_t stream) {
  if (!is_capture_open()) {
    return false;
  }
  const auto lock = lock_runtime();
  if (is_legacy(stream)) {
    // It would wait for every stream that blocks.
    invalidate_if(
        [](const Stream& it) {
          return it.device >= 0 && it.flags == cudaStreamDefault &&
                 it.device == device_hooks().current();
        },
        cudaErrorStreamCaptureImplicit);
  }
  const auto& capture = stream_of(stream).capture;
  need(!capture || capture->is_valid, cudaErrorStreamCaptureInvalidated);
  return capture != nullptr;
}

CUgraphNode_st& record(cudaStream_t stream, Work work) {
  const auto lock = lock_runtime();
  Stream& it = stream_of(stream);
  CUgraph_st& graph = *given(it.capture.get(), cudaErrorIllegalState).graph;
  CUgraphNode_st& node = graph.add(
      std::move(work),
      edges_from(graph, it.last_nodes.data(), nullptr, it.last_nodes.size()));
  it.last_nodes = {&node};
  return node;
}

void join(
    Stream& stream, const std::shared_ptr<Capture>& capture,
    const std::vector<cudaGraphNode_t>& nodes) {
  if (stream.capture && stream.capture != capture) {
    stream.capture->is_valid = false;
    invalidate(*capture, cudaErrorStreamCaptureMerge);
  }
  stream.capture = capture;
  lasting<CapturedStreams>().insert(&stream);
  for (cudaGraphNode_t node : nodes) {
    if (std::ranges::count(stream.last_nodes, node) == 0) {
      stream.last_nodes.push_back(node);
    }
  }
}

void submit(cudaStream_t stream, const cudaGraphNodeParams& parameters) {
  if (is_captured(stream)) {
    record(stream, work_of(parameters));
  } else if (is_in_kernel()) {
    defer(stream, work_of(parameters));
  } else {
    const Issuing issuing(stream);
    run(Work{parameters});
  }
}

int enqueue(const void* stream, std::function<void()> work) {
  return attempt([&] {
    auto* const handle = static_cast<cudaStream_t>(const_cast<void*>(stream));
    Work whole{parameters_for(cudaGraphNodeTypeKernel)};
    whole.opaque = std::move(work);
    if (is_captured(handle)) {
      record(handle, std::move(whole));
    } else if (is_in_kernel()) {
      defer(handle, std::move(whole));
    } else {
      const Issuing issuing(handle);
      run(whole);
    }
  });
}

void forbid_in_capture(cudaStream_t stream) {
  if (is_captured(stream)) {
    const auto lock = lock_runtime();
    invalidate(
        given(stream_of(stream).capture.get()),
        cudaErrorStreamCaptureUnsupported);
  }
}

void forbid_waiting_for_all() {
  invalidate_if(
      [](const Stream& it) {
        return it.device < 0 || it.device == device_hooks().current();
      },
      cudaErrorStreamCaptureUnsupported);
}

void forbid_unsafe_call() {
  const auto forbids = [](const Stream& stream) {
    const Capture& it = *stream.capture;
    if (it.thread == std::this_thread::get_id()) {
      return it.mode != cudaStreamCaptureModeRelaxed &&
             thread_mode != cudaStreamCaptureModeRelaxed;
    }
    return it.mode == cudaStreamCaptureModeGlobal &&
           thread_mode == cudaStreamCaptureModeGlobal;
  };
  invalidate_if(forbids, cudaErrorStreamCaptureUnsupported);
}

}  // namespace uncuda::kernels

using namespace uncuda::kernels;

cudaError_t cudaStreamBeginCapture(
    cudaStream_t stream, cudaStreamCaptureMode mode) {
  return attempt_locked([&] { begin(stream, mode, nullptr, {}); });
}

cudaError_t cudaStreamBeginCaptureToGraph(
    cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t* after,
    const cudaGraphEdgeData* /*edges*/, size_t count,
    cudaStreamCaptureMode mode) {
  return attempt_locked(
      [&] { begin(stream, mode, graph, nodes_of(graph, after, count)); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return attempt_locked([&] {
    set_if_wanted(graph, nullptr);
    const std::shared_ptr<Capture> capture = stream_of(stream).capture;
    need(capture != nullptr, cudaErrorIllegalState);
    if (capture->origin != &stream_of(stream)) {
      invalidate(*capture, cudaErrorStreamCaptureUnmatched);
    }
    need(
        capture->mode == cudaStreamCaptureModeRelaxed ||
            capture->thread == std::this_thread::get_id(),
        cudaErrorStreamCaptureWrongThread);
    const bool has_joined = end(*capture);
    if (capture->owns_graph &&
        (!capture->is_valid || !has_joined || graph == nullptr)) {
      delete capture->graph;
    }
    need(capture->is_valid, cudaErrorStreamCaptureInvalidated);
    need(has_joined, cudaErrorStreamCaptureUnjoined);
    set_if_wanted(graph, capture->graph);
  });
}

cudaError_t cudaStreamGetCaptureInfo_v3(
    cudaStream_t stream, cudaStreamCaptureStatus* status,
    unsigned long long* id, cudaGraph_t* graph, const cudaGraphNode_t** nodes,
    const cudaGraphEdgeData** edges, size_t* count) {
  return attempt_locked([&] {
    const Stream& it = stream_of(stream);
    given(status) = cudaStreamCaptureStatusNone;
    if (it.capture) {
      *status = it.capture->is_valid ? cudaStreamCaptureStatusActive
                                     : cudaStreamCaptureStatusInvalidated;
      // An edge of the default kind is the strictest, and all captured ones
      // are.
      thread_local std::vector<cudaGraphEdgeData> plain;
      plain.resize(std::max(plain.size(), it.last_nodes.size()));
      set_if_wanted(id, it.capture->id);
      set_if_wanted(graph, it.capture->graph);
      set_if_wanted(nodes, it.last_nodes.data());
      set_if_wanted(edges, plain.data());
      set_if_wanted(count, it.last_nodes.size());
    }
  });
}

cudaError_t cudaStreamIsCapturing(
    cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo_v3(stream, status);
}

cudaError_t cudaStreamUpdateCaptureDependencies_v2(
    cudaStream_t stream, cudaGraphNode_t* nodes,
    const cudaGraphEdgeData* /*edges*/, size_t count, unsigned flags) {
  return attempt_locked([&] {
    need(is_captured(stream), cudaErrorIllegalState);
    Stream& it = stream_of(stream);
    const auto after = nodes_of(it.capture->graph, nodes, count);
    if (flags == cudaStreamSetCaptureDependencies) {
      it.last_nodes.clear();
    }
    join(it, it.capture, after);
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return attempt([&] { std::swap(given(mode), thread_mode); });
}
