#include "virtual_cann/runtime/capture.hpp"

#include <algorithm>

namespace plait::cann {
namespace {

struct ThreadCaptureMode {
  aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
};

void require_valid(aclmdlRICaptureMode mode) {
  if (static_cast<unsigned>(mode) > ACL_MODEL_RI_CAPTURE_MODE_RELAXED) {
    refuse(Status::bad_argument, "{} is no mode of capture", static_cast<int>(mode));
  }
}

void require_ended(const Graph& graph) {
  if (graph.is_capturing) refuse_with(ACL_ERROR_RT_MODEL_CAPTURED, "its capture has not ended");
}

void add_branch(const std::shared_ptr<Graph>& graph, Stream& stream) {
  stream.capture = graph;
  stream.branch = graph->branches.size();
  graph->branches.push_back({stream.shared_from_this()});
}

// Every side stream must end with an event that another waits for, and the origin for one of those.
void require_joined(const Graph& graph) {
  const auto sides = std::span(graph.branches).subspan(1);
  const auto is_awaited = [](const Graph::Branch& side) {
    return side.last_event && side.last_event->is_awaited;
  };
  const auto joins_origin = [](const Graph::Branch& side) {
    return side.last_event->is_awaited_by_origin;
  };
  if (sides.empty()) return;
  if (std::ranges::all_of(sides, is_awaited) && std::ranges::any_of(sides, joins_origin)) return;
  refuse_with(ACL_ERROR_RT_STREAM_UNJOINED,
              "a stream that the capture forked has not joined it again: record an event last on "
              "that stream, and have the stream that began the capture wait for it");
}

}  // namespace

void begin_capture(Runtime& runtime, Stream& stream, aclmdlRICaptureMode mode) {
  require_valid(mode);
  require_not_capturing(stream, "a second capture");
  const auto graph = std::make_shared<Graph>(Graph{stream.device, mode, this_thread().id});
  runtime.graphs.add(graph);
  add_branch(graph, stream);
}

Graph& end_capture(Runtime& runtime, Stream& stream) {
  const std::shared_ptr<Graph> graph = stream.capture;
  if (!graph) refuse_with(ACL_ERROR_RT_STREAM_NOT_CAPTURED, "the stream is not capturing");
  if (stream.branch != 0) {
    refuse_with(ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
  }
  // From here on the capture is over, even if it gives no graph.
  graph->is_capturing = false;
  runtime.graphs.remove(graph.get());
  for (const Graph::Branch& branch : graph->branches) {
    if (const auto captured = branch.captured.lock()) captured->capture = nullptr;
  }
  if (graph->thread != this_thread().id && graph->mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED) {
    refuse_with(ACL_ERROR_RT_STREAM_CAPTURE_WRONG_THREAD,
                "another thread began the capture, and its mode is not relaxed");
  }
  if (graph->is_invalid) {
    refuse_with(ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED, "an earlier error has spoilt the capture");
  }
  require_joined(*graph);
  return *runtime.graphs.add(graph);
}

void execute_graph(Runtime& runtime, Graph& graph, Stream& stream) {
  require_not_capturing(stream, "the execution of a graph");
  require_ended(graph);
  for (Graph::Branch& side : std::span(graph.branches).subspan(1)) {
    if (!side.runs_on || side.runs_on->destroyed) {
      side.runs_on = create_stream(runtime, *stream.device);
    }
  }
  for (const Graph::Node& node : graph.nodes) {
    node.work(runtime, node.branch == 0 ? stream : *graph.branches[node.branch].runs_on);
  }
  for (const auto& event : graph.events) runtime.post(nullptr, ForgetMark{event->mark});
  runtime.flush();
}

void destroy_graph(Runtime& runtime, Graph& graph) {
  require_ended(graph);
  const std::vector<Graph::Branch> branches = graph.branches;
  runtime.graphs.remove(&graph);
  for (const Graph::Branch& branch : branches) {
    if (branch.runs_on && !branch.runs_on->destroyed)
      destroy_stream(runtime, branch.runs_on, false);
  }
}

void capture_work(Stream& stream, StreamWork work) {
  stream.capture->branches[stream.branch].last_event = nullptr;
  stream.capture->nodes.push_back({stream.branch, std::move(work)});
}

std::shared_ptr<CapturedEvent> capture_record(Stream& stream) {
  auto event = std::make_shared<CapturedEvent>(CapturedEvent{stream.capture});
  capture_work(stream, [event](Runtime& now, Stream& on) {
    event->mark = now.new_mark();
    now.post(on.device, RecordMark{on.queue, event->mark});
  });
  stream.capture->events.push_back(event);
  return stream.capture->branches[stream.branch].last_event = event;
}

void capture_wait(Stream& stream, const std::shared_ptr<CapturedEvent>& event) {
  const std::shared_ptr<Graph> graph = event->graph.lock();
  if (&stream == stream.device->default_stream.get()) {
    refuse_with(ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT, "the default stream cannot join a capture");
  }
  if (!stream.capture) add_branch(graph, stream);
  if (stream.capture != graph) {
    graph->is_invalid = stream.capture->is_invalid = true;
    refuse_with(ACL_ERROR_STREAM_CAPTURE_CONFLICT,
                "the stream and the event belong to different captures");
  }
  event->is_awaited = true;
  event->is_awaited_by_origin |= stream.branch == 0;
  capture_work(stream, [event](Runtime& now, Stream& on) {
    now.post(on.device, AwaitMark{on.queue, event->mark});
  });
}

bool is_being_captured(const std::shared_ptr<CapturedEvent>& event) {
  const std::shared_ptr<Graph> graph = event ? event->graph.lock() : nullptr;
  return graph && graph->is_capturing;
}

aclmdlRICaptureMode exchange_capture_mode(aclmdlRICaptureMode mode) {
  require_valid(mode);
  return std::exchange(of_this_thread<ThreadCaptureMode>().mode, mode);
}

void require_synchronous_call_allowed(const Runtime& runtime, aclError error) {
  const ThisThread& thread = this_thread();
  const aclmdlRICaptureMode own = of_this_thread<ThreadCaptureMode>().mode;
  if (own == ACL_MODEL_RI_CAPTURE_MODE_RELAXED || !thread.context) return;
  const auto forbids = [&](const Graph& graph) {
    if (!graph.is_capturing || graph.device != thread.context->device) return false;
    if (graph.thread == thread.id) return graph.mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
    return graph.mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL && own == graph.mode;
  };
  if (runtime.graphs.find_if(forbids)) {
    refuse_with(error,
                "a stream is capturing, in a mode that forbids this thread synchronous copies and "
                "fills: capture in the relaxed mode, or call aclmdlRICaptureThreadExchangeMode");
  }
}

}  // namespace plait::cann
