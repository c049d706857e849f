#include "replay/trace/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/text/units.hpp"
#include "plait/error.hpp"
#include "replay/replay.hpp"
#include "replay/replicas.hpp"
#include "replay/step_graph.hpp"
#include "replay/trace/recorded_device.hpp"

namespace plait::replay {
namespace {

/// A smaller head start, as a part of the call's time, is not worth its place in the file.
constexpr double least_head_start = 0.001;

/// By its shape, so that groups that work side by side get one name, unless PyTorch has named it.
std::string group_name(const cann::RecordedCall& call, int ranks) {
  if (call.op == Op::sendrecv) return "pipeline";
  const std::size_t open = call.description.find('\'');
  if (const std::size_t close = call.description.find('\'', open + 1); close != std::string::npos) {
    return call.description.substr(open + 1, close - open - 1);
  }
  const std::size_t size = call.devices.size();
  if (std::cmp_equal(size, ranks)) return "all";
  const int stride = size > 1 ? std::abs(call.devices[1] - call.devices[0]) : 1;
  return stride == 1 ? fmt::format("{} neighbours", size)
                     : fmt::format("{} ranks {} apart", size, stride);
}

Replay replay_of(const Source& source, const Cluster& cluster) {
  return {std::make_shared<const Workload>(workload_of(source.step)),
          cluster,
          {.algorithm = source.figures.algorithm, .buffer_size = source.figures.buffer_size}};
}

class RecordingImporter {
 public:
  RecordingImporter(const cann::Recording& recording, const Cluster& cluster)
      : recording_(recording), cluster_(cluster) {
    for (const cann::RecordedStep& step : recording.steps)
      ranks_ = std::max(ranks_, step.device + 1);
    for (const cann::RecordedCall& call : recording.calls)
      ranks_ = std::max(ranks_, std::ranges::max(call.devices) + 1);
    for (const cann::RecordedCall& call : recording.calls) add_call(call);
    std::vector<cann::RecordedStep> steps = recording.steps;
    std::ranges::stable_sort(steps, {}, &cann::RecordedStep::number);
    std::map<Rank, RecordedDevice> devices;
    for (const cann::RecordedStep& step : steps) {
      devices.try_emplace(step.device, graph_, step.device).first->second.add(step);
    }
    for (auto& [rank, device] : devices) device.finish();
    if (std::ranges::all_of(graph_.events, &TraceEvent::idle)) {
      throw InputError("there is nothing to record, since the program gave its NPUs no work");
    }
  }

  Source source(const std::string& name) && {
    const JoinedTrace first = join_ranks(graph_, ranks_, name);
    Source source{first.step, figures()};
    set_head_starts(first.order, replay_of(source, cluster_));
    if (const auto data = data_groups_of(first.step)) {
      for (TraceCall& call : graph_.calls) {
        if (call.group->name != data->name) continue;
        call.group = std::make_shared<const Groups>(
            Groups{data->name, call.group->members, Parallelism::data});
      }
    }
    source.step = join_ranks(graph_, ranks_, name).step;
    return source;
  }

 private:
  void add_call(const cann::RecordedCall& call) {
    const auto size = static_cast<int>(call.devices.size());
    Action action{
        .collective = pool_.share(
            {call.op, call.count, call.type, call.reduction, call.root, call.counts}, size)};
    // An engine that is the library's usual one is left open, for other products and libraries.
    const Product& product = cluster_.product();
    if (call.engine != (call.by_vendor ? product.vendor_engine : product.plait_engine))
      action.engine = call.engine;
    graph_.calls.push_back({std::move(action), std::make_shared<const Groups>(Groups{
                                                   group_name(call, ranks_), {call.devices}})});
  }

  Figures figures() const {
    const std::vector<cann::RecordedCall>& calls = recording_.calls;
    const auto forwarded = std::ranges::count_if(calls, &cann::RecordedCall::by_vendor);
    const char* with_vendor = forwarded == std::ssize(calls) ? "stock" : "deployed";
    Figures figures{.measured = recording_.time,
                    .algorithm = forwarded == 0 ? "auto" : with_vendor};
    if (!calls.empty())
      figures.buffer_size =
          std::ranges::max(calls, {}, &cann::RecordedCall::buffer_size).buffer_size;
    figures.notes.push_back(fmt::format("A whole run on the virtual CANN, on {} ranks of {}.",
                                        ranks_, cluster_.product().name));
    if (recording_.has_custom_tasks) {
      figures.warnings.emplace_back(
          "The program has custom operators or host functions. They are recorded as compute of a "
          "fixed length.");
    }
    return figures;
  }

  /// A prediction starts on idle ranks. A program's host launches a call while the stream is still
  /// busy, and its first ranks begin while the last finish what came before.
  void set_head_starts(const std::vector<EventId>& order, Replay replay) {
    const std::vector<Span> spans = replay.time_nodes(nullptr, {});
    std::vector<Seconds> predicted;
    for (NodeId id = 0; id < spans.size(); ++id) {
      if (replay.workload().nodes()[id].operation->collective)
        predicted.push_back(spans[id].end - spans[id].start);
    }
    std::vector<Seconds> ends(graph_.events.size());
    auto prediction = predicted.begin();
    for (auto first = order.begin(); first != order.end();) {
      const TraceEvent& event = graph_.events[*first];
      const auto is_another = [&](EventId id) { return graph_.events[id].call != event.call; };
      const auto end =
          event.call == no_index ? first + 1 : std::find_if(first, order.end(), is_another);
      Seconds start = 0;
      for (const EventId id : std::span(first, end)) {
        for (const EventId before : graph_.events[id].after) start = std::max(start, ends[before]);
      }
      Seconds time = event.time;
      if (event.call != no_index) {
        const cann::RecordedCall& call = recording_.calls[event.call];
        time = *prediction++;
        // It cannot have gained more than the time since its first rank issued it.
        const Seconds gain =
            std::min({start + time - call.finished, start - call.first_issued, time});
        if (gain > least_head_start * time)
          time -= graph_.calls[event.call].action.head_start = std::round(gain * 1e8) * 1e-8;
      }
      for (; first != end; ++first) ends[*first] = start + time;
    }
  }

  const cann::Recording& recording_;
  const Cluster& cluster_;
  int ranks_ = 0;
  TraceGraph graph_;
  CollectivePool pool_;
};

}  // namespace

Source step_of_recording(const cann::Recording& recording, const Cluster& cluster,
                         const std::string& name) {
  return RecordingImporter(recording, cluster).source(name);
}

Seconds replayed_time(const Source& source, const Cluster& cluster) {
  return replay_of(source, cluster).run().step;
}

}  // namespace plait::replay
