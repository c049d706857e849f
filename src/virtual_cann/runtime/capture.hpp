// Graph capture. A capturing stream keeps its work for a graph instead of running it, and another
// stream joins the capture by waiting for an event of it. The rules and their error codes are those
// of the vendor's runtime, in its feature/aclgraph.
#pragma once

#include <acl/acl.h>

#include <memory>
#include <vector>

#include "virtual_cann/runtime/stream.hpp"

namespace plait::cann {

/// One recording of an event within a capture.
struct CapturedEvent {
  std::weak_ptr<Graph> graph;
  bool is_awaited = false;
  bool is_awaited_by_origin = false;
  /// The mark that stands for it in the latest execution.
  MarkId mark{};
};

struct Graph {
  /// The work of one stream. The first branch is that of the origin, where the capture began.
  struct Branch {
    std::weak_ptr<Stream> captured;
    /// Set if the last that it has captured is the recording of an event.
    std::shared_ptr<CapturedEvent> last_event{};
    /// Where it runs, once the graph has been executed. The origin runs on the caller's stream.
    std::shared_ptr<Stream> runs_on{};
  };
  struct Node {
    std::size_t branch = 0;
    StreamWork work;
  };

  const Device* device = nullptr;
  aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
  ThreadId thread = 0;
  bool is_capturing = true;
  /// An error has spoilt the capture, so that ending it gives no graph.
  bool is_invalid = false;
  std::vector<Branch> branches{};
  std::vector<Node> nodes{};
  std::vector<std::shared_ptr<CapturedEvent>> events{};
};

void begin_capture(Runtime& runtime, Stream& stream, aclmdlRICaptureMode mode);
Graph& end_capture(Runtime& runtime, Stream& stream);
void execute_graph(Runtime& runtime, Graph& graph, Stream& stream);
void destroy_graph(Runtime& runtime, Graph& graph);

/// These two take a stream that is capturing.
void capture_work(Stream& stream, StreamWork work);
std::shared_ptr<CapturedEvent> capture_record(Stream& stream);
/// A stream that is not capturing joins the event's capture.
void capture_wait(Stream& stream, const std::shared_ptr<CapturedEvent>& event);
/// Whether it belongs to a capture that has not ended.
bool is_being_captured(const std::shared_ptr<CapturedEvent>& event);

/// Sets which captures forbid the calling thread synchronous calls, and returns the setting before.
aclmdlRICaptureMode exchange_capture_mode(aclmdlRICaptureMode mode);
/// Refuses a synchronous copy or fill with `error`, if a capture's mode forbids it to this thread.
void require_synchronous_call_allowed(const Runtime& runtime, aclError error);

}  // namespace plait::cann
