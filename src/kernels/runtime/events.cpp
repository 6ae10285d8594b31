// An event is a time, or else a place in a graph that is being captured.
#include <chrono>
#include <optional>

#include "checks/modes.h"
#include "kernels/runtime/calls.h"
#include "kernels/runtime/checking.h"
#include "kernels/runtime/streams.h"

using namespace uncuda::kernels;

// Not `CUevent_st`, which what release 0.1.0 compiled has its own form of.
namespace {

struct Event {
  bool is_timed;
  std::optional<std::chrono::steady_clock::time_point> time{};
  std::weak_ptr<Capture> capture{};
  std::vector<cudaGraphNode_t> nodes{};
};

Event& event_of(cudaEvent_t handle) {
  return given(
      reinterpret_cast<Event*>(handle), cudaErrorInvalidResourceHandle);
}

Event& uncaptured(cudaEvent_t handle) {
  Event& event = event_of(handle);
  if (const auto capture = event.capture.lock()) {
    invalidate(*capture, cudaErrorCapturedEvent);
  }
  return event;
}

void record_node(
    cudaStream_t stream, cudaGraphNodeType type, cudaEvent_t event) {
  cudaGraphNodeParams node = parameters_for(type);
  node.eventRecord.event = event;
  record(stream, work_of(node));
}

}  // namespace

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return attempt([&] {
    need(event != nullptr && flags < 2 * cudaEventInterprocess);
    *event = reinterpret_cast<cudaEvent_t>(
        new Event{(flags & cudaEventDisableTiming) == 0});
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return after_waiting(attempt([&] {
    uncuda::checks::events().forgot(event);
    delete &event_of(event);
  }));
}

cudaError_t cudaEventRecordWithFlags(
    cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return after_waiting(attempt_locked([&] {
    Event& it = event_of(event);
    if (!is_captured(stream)) {
      it = {it.is_timed, std::chrono::steady_clock::now()};
      if (uncuda::checks::sanitizes()) {
        uncuda::checks::events().recorded(event, checked_stream(stream));
      }
    } else if (flags == cudaEventRecordExternal) {
      record_node(stream, cudaGraphNodeTypeEventRecord, event);
    } else {
      it = {
          it.is_timed,
          {},
          stream_of(stream).capture,
          stream_of(stream).last_nodes};
    }
  }));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}

cudaError_t cudaStreamWaitEvent(
    cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return attempt_locked([&] {
    const Event& it = event_of(event);
    if (is_captured(stream) && flags == cudaEventWaitExternal) {
      record_node(stream, cudaGraphNodeTypeWaitEvent, event);
    } else if (const auto capture = it.capture.lock()) {
      if (is_legacy(stream)) {
        invalidate(*capture, cudaErrorStreamCaptureImplicit);
      }
      join(stream_of(stream), capture, it.nodes);
    } else if (uncuda::checks::sanitizes()) {
      uncuda::checks::events().waited_for_event(checked_stream(stream), event);
    }
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return after_waiting(attempt_locked([&] {
    uncaptured(event);
    uncuda::checks::events().waited_for_event(uncuda::checks::kHost, event);
  }));
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return cudaEventSynchronize(event);
}

cudaError_t cudaEventElapsedTime(
    float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return attempt_locked([&] {
    const auto time_of = [](cudaEvent_t handle) {
      const Event& event = uncaptured(handle);
      if (!event.is_timed || !event.time) {
        throw Failure{cudaErrorInvalidResourceHandle};
      }
      return *event.time;
    };
    given(milliseconds) =
        std::chrono::duration<float, std::milli>(time_of(end) - time_of(start))
            .count();
  });
}
