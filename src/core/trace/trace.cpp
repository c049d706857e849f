#include "core/trace/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/base/log.hpp"
#include "core/text/escape.hpp"
#include "core/text/file.hpp"

namespace plait {
namespace {

/// Viewers keep whole nanoseconds. Rounding first keeps neighbours from seeming to overlap.
double trace_microseconds(Seconds time) { return std::round(time * 1e9) / 1e3; }

class EventList {
 public:
  void name_rank(Rank rank) {
    rank_ = rank;
    add("M", "process_name", fmt::format(R"("args":{{"name":"rank {}"}})", rank));
    add("M", "process_sort_index", fmt::format(R"("args":{{"sort_index":{}}})", rank));
  }

  void name_track(const std::string& name) {
    ++track_;
    add("M", "thread_name", fmt::format(R"("args":{{"name":{}}})", text::json_string(name)));
  }

  void span(const Trace::Span& span, Seconds next_start) {
    const double start = trace_microseconds(span.start);
    const double end = trace_microseconds(span.end);
    const double cut = std::min(end, trace_microseconds(next_start));
    const std::string args =
        fmt::format(R"("args":{{"detail":{}}})", text::json_string(span.detail));
    add("X", span.name, fmt::format(R"("ts":{:.3f},"dur":{:.3f},{})", start, cut - start, args));
    if (cut == end) return;
    const std::string flight = fmt::format(R"("cat":"flight","id2":{{"local":"{}"}})", ++flights_);
    add("b", "in flight", fmt::format(R"({},"ts":{:.3f},{})", flight, cut, args));
    add("e", "in flight", fmt::format(R"({},"ts":{:.3f})", flight, end));
  }

  std::string finish() && { return std::move(text_) + "\n]}\n"; }

 private:
  void add(std::string_view phase, std::string_view name, std::string_view fields) {
    // Process 0 is special to Perfetto, so the ids count from 1.
    text_ += fmt::format(R"({}{{"ph":"{}","name":{},"pid":{},"tid":{},{}}})",
                         std::exchange(separator_, ",\n"), phase, text::json_string(name),
                         rank_ + 1, track_, fields);
  }

  std::string text_ = R"({"displayTimeUnit":"ns","otherData":{"version":1},"traceEvents":[)";
  const char* separator_ = "\n";
  Rank rank_ = 0;
  /// Threads and processes share one range of ids.
  std::int64_t track_ = 1'000'000;
  std::int64_t flights_ = 0;
};

}  // namespace

void Trace::add(Rank rank, const std::string& track, Span span) {
  if (!full()) tracks_[{rank, track}].push_back(std::move(span));
  ++offered_;
}

std::string Trace::json() const {
  EventList events;
  std::optional<Rank> named;
  for (const auto& [track, unsorted] : tracks_) {
    if (std::exchange(named, track.first) != track.first) events.name_rank(track.first);
    events.name_track(track.second);
    std::vector<Span> spans = unsorted;
    std::ranges::stable_sort(spans, {}, [](const Span& s) { return std::pair(s.start, s.end); });
    for (std::size_t i = 0; i < spans.size(); ++i) {
      events.span(spans[i], i + 1 < spans.size() ? spans[i + 1].start : spans[i].end);
    }
  }
  return std::move(events).finish();
}

void Trace::write(const std::string& path) const {
  text::write_atomically(path, json());
  if (offered_ > most_spans) {
    log::warn("{} holds the first {} of {} spans", path, most_spans, offered_);
  }
}

}  // namespace plait
