// Streams, events, capture and graphs.

#include <algorithm>

#include "hip/runtime.h"

namespace fattn::sim::hip {

struct Event {
  bool timed;
  std::shared_ptr<Stream> stream;  // of the last record, if any
  u64 position = 0;
  std::shared_ptr<double> time;  // null if it was recorded in a capture
  std::weak_ptr<Capture> capture;
};

struct Graph {
  std::vector<Work> work;
};

struct GraphExec : Graph {};

namespace {

auto& events = *new Handles<Event, kInvalidHandle>;
auto& graphs = *new Handles<Graph, kInvalidValue>;
auto& executables = *new Handles<GraphExec, kInvalidValue>;

// Makes later work in `stream` wait for the first `position` pieces of work in `other`.
void depend(Stream& stream, const std::shared_ptr<Stream>& other, u64 position) {
  if (other.get() == &stream || other->started >= position) return;
  stream.queue.emplace_back([&stream, other, position] {
    other->run_until(position);
    return std::max(other->clock - stream.clock, 0.0);
  });
}

[[noreturn]] void invalidate(Capture& capture, Error error) {
  capture.invalidated = true;
  throw Refusal{error};
}

// The null stream and the blocking streams of a device wait for each other.
void order_with_null_stream(Runtime& runtime, Stream& stream) {
  const std::shared_ptr<Stream>& null_stream = runtime.devices[stream.device].null_stream;
  if (stream.blocking) depend(stream, null_stream, null_stream->submitted());
  if (&stream != null_stream.get()) return;
  for (const auto& [handle, other] : runtime.streams) {
    if (other->device != stream.device || !other->blocking) continue;
    if (other->capture) invalidate(*other->capture, kStreamCaptureImplicit);
    depend(stream, other, other->submitted());
  }
}

const Event& finished(Event* handle) {
  const Event& event = *events[handle];
  if (const auto capture = event.capture.lock()) invalidate(*capture, kCapturedEvent);
  if (event.time) event.stream->run_until(event.position);
  return event;
}

}  // namespace

void Stream::run_until(u64 position) {
  while (started < position) {
    const Work work = std::move(queue.front());
    queue.pop_front();
    ++started;
    const double seconds = work();
    clock += seconds;
  }
}

const std::shared_ptr<Stream>& Runtime::stream(Stream* handle) {
  return handle == nullptr ? devices[current_device()].null_stream : streams[handle];
}

void Runtime::submit(Stream* handle, Work work) {
  Stream& target = *stream(handle);
  if (target.capture) {
    require(!target.capture->invalidated, kStreamCaptureInvalidated);
    target.capture->work.push_back(std::move(work));
    ++target.captured;
  } else {
    order_with_null_stream(*this, target);
    target.queue.push_back(std::move(work));
  }
}

void Runtime::synchronize(Stream* handle) {
  Stream& target = *stream(handle);
  if (target.capture) invalidate(*target.capture, kStreamCaptureUnsupported);
  order_with_null_stream(*this, target);
  target.run_until(target.submitted());
}

void Runtime::synchronize_device(int device) {
  for (const auto& [handle, other] : streams) {
    if (other->device == device) other->run_until(other->submitted());
  }
  Stream& null_stream = *devices[device].null_stream;
  null_stream.run_until(null_stream.submitted());
}

void Runtime::forbid_during_capture() {
  bool forbidden = false;
  for (const auto& [handle, other] : streams) {
    Capture* capture = other->capture.get();
    if (capture == nullptr || capture->mode == kCaptureRelaxed) continue;
    if (capture->mode == kCaptureGlobal || capture->thread == std::this_thread::get_id()) {
      capture->invalidated = forbidden = true;
    }
  }
  require(!forbidden, kStreamCaptureUnsupported);
}

Error hipStreamCreateWithFlags(Stream** stream, unsigned flags) {
  return call([&](Runtime& runtime) {
    require(stream != nullptr && flags <= kStreamNonBlocking);
    *stream = runtime.streams.add(
        std::make_shared<Stream>(Stream{.device = current_device(), .blocking = flags == 0}));
  });
}

Error hipStreamCreate(Stream** stream) { return hipStreamCreateWithFlags(stream, 0); }

Error hipStreamDestroy(Stream* stream) {
  return call([&](Runtime& runtime) {
    require(stream != nullptr, kInvalidHandle);
    runtime.streams[stream]->capture = nullptr;
    runtime.synchronize(stream);
    runtime.streams.remove(stream);
  });
}

Error hipStreamSynchronize(Stream* stream) {
  return call([&](Runtime& runtime) { runtime.synchronize(stream); });
}

// Asking finishes the work, or a program that polls would never end.
Error hipStreamQuery(Stream* stream) { return hipStreamSynchronize(stream); }

Error hipDeviceSynchronize() {
  return call([&](Runtime& runtime) {
    runtime.forbid_during_capture();
    runtime.synchronize_device(current_device());
  });
}

Error hipEventCreateWithFlags(Event** event, unsigned flags) {
  return call([&](Runtime&) {
    require(event != nullptr);
    *event = events.add(std::make_shared<Event>(Event{.timed = (flags & kEventDisableTiming) == 0}));
  });
}

Error hipEventCreate(Event** event) { return hipEventCreateWithFlags(event, 0); }

Error hipEventDestroy(Event* event) {
  return call([&](Runtime&) { events.remove(event); });
}

Error hipEventRecord(Event* handle, Stream* stream) {
  return call([&](Runtime& runtime) {
    Event& event = *events[handle];
    const std::shared_ptr<Stream>& target = runtime.stream(stream);
    if (target->capture) {
      event = {event.timed, target, target->captured, nullptr, target->capture};
      return;
    }
    if (event.timed) runtime.clock.start();
    const auto time = std::make_shared<double>();
    runtime.submit(stream, [time, clock = &target->clock] {
      *time = *clock;
      return 0.0;
    });
    event = {event.timed, target, target->submitted(), time};
  });
}

Error hipEventSynchronize(Event* event) {
  return call([&](Runtime&) { finished(event); });
}

Error hipEventQuery(Event* event) { return hipEventSynchronize(event); }

Error hipEventElapsedTime(float* milliseconds, Event* start, Event* stop) {
  return call([&](Runtime&) {
    require(milliseconds != nullptr);
    const Event& first = finished(start);
    const Event& last = finished(stop);
    require(first.timed && last.timed && first.time && last.time, kInvalidHandle);
    *milliseconds = static_cast<float>(1e3 * (*last.time - *first.time));
  });
}

Error hipStreamWaitEvent(Stream* stream, Event* handle, unsigned flags) {
  return call([&](Runtime& runtime) {
    require(flags == 0);
    const Event& event = *events[handle];
    Stream& waiting = *runtime.stream(stream);
    if (const auto capture = event.capture.lock()) {
      require(stream != nullptr, kStreamCaptureImplicit);
      waiting.capture = capture;
      if (&waiting != event.stream.get())
        event.stream->joined = std::max(event.stream->joined, event.position);
    } else if (event.time) {
      depend(waiting, event.stream, event.position);
    }
  });
}

Error hipStreamBeginCapture(Stream* stream, CaptureMode mode) {
  return call([&](Runtime& runtime) {
    require(stream != nullptr, kStreamCaptureUnsupported);
    require(mode >= kCaptureGlobal && mode <= kCaptureRelaxed);
    require(!runtime.streams[stream]->capture, kIllegalState);
    stream->capture = std::make_shared<Capture>(Capture{stream, mode, std::this_thread::get_id()});
  });
}

Error hipStreamIsCapturing(Stream* stream, CaptureStatus* status) {
  return call([&](Runtime& runtime) {
    require(status != nullptr);
    const Capture* capture = runtime.stream(stream)->capture.get();
    *status = capture == nullptr ? kCaptureNone : capture->invalidated ? kCaptureInvalidated : kCaptureActive;
  });
}

Error hipStreamEndCapture(Stream* stream, Graph** graph) {
  return call([&](Runtime& runtime) {
    require(graph != nullptr);
    *graph = nullptr;
    const std::shared_ptr<Capture> capture = runtime.stream(stream)->capture;
    require(capture != nullptr, kIllegalState);
    require(capture->origin == stream, kStreamCaptureUnmatched);
    require(capture->mode == kCaptureRelaxed || capture->thread == std::this_thread::get_id(),
            kStreamCaptureWrongThread);
    bool joined = true;
    for (const auto& [handle, other] : runtime.streams) {
      if (other->capture != capture) continue;
      joined &= handle == stream || other->joined == other->captured;
      other->capture = nullptr;
      other->joined = other->captured = 0;
    }
    require(!capture->invalidated, kStreamCaptureInvalidated);
    require(joined, kStreamCaptureUnjoined);
    *graph = graphs.add(std::make_shared<Graph>(Graph{capture->work}));
  });
}

Error hipGraphInstantiateWithFlags(GraphExec** executable, Graph* graph, unsigned long long flags) {
  return call([&](Runtime&) {
    require(executable != nullptr && flags <= 1);
    *executable = executables.add(std::make_shared<GraphExec>(GraphExec{*graphs[graph]}));
  });
}

Error hipGraphInstantiate(GraphExec** executable, Graph* graph, void** /*failed_node*/, char* /*log*/,
                          size_t /*log_size*/) {
  return hipGraphInstantiateWithFlags(executable, graph, 0);
}

Error hipGraphLaunch(GraphExec* executable, Stream* stream) {
  return call([&](Runtime& runtime) {
    for (const Work& work : executables[executable]->work) runtime.submit(stream, work);
  });
}

Error hipGraphDestroy(Graph* graph) {
  return call([&](Runtime&) { graphs.remove(graph); });
}

Error hipGraphExecDestroy(GraphExec* executable) {
  return call([&](Runtime&) { executables.remove(executable); });
}

}  // namespace fattn::sim::hip
