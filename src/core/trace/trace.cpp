#include "core/trace/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "core/base/log.hpp"
#include "core/text/escape.hpp"
#include "core/text/file.hpp"

namespace plait {
namespace {

/// Viewers keep whole nanoseconds.
std::int64_t nanoseconds_of(Seconds time) { return std::llround(time * 1e9); }
std::string as_microseconds(std::int64_t nanoseconds) {
  return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

class EventList {
 public:
  /// Perfetto sorts names as text, so all have as many digits.
  void name_rank(Rank rank, Rank highest) {
    rank_ = rank;
    add("M", "process_name",
        fmt::format(R"("args":{{"name":"rank {:0{}}"}})", rank, std::to_string(highest).size()));
    add("M", "process_sort_index", fmt::format(R"("args":{{"sort_index":{}}})", rank));
  }

  void name_track(const std::string& name) {
    ++track_;
    drawn_until_ = 0;
    add("M", "thread_name", fmt::format(R"("args":{{"name":{}}})", text::json_string(name)));
    add("M", "thread_sort_index", fmt::format(R"("args":{{"sort_index":{}}})", track_));
  }

  void span(const Trace::Span& span, Seconds next_start) {
    // Spans that start together would be stacked, so each gets a nanosecond of its own.
    const std::int64_t start = std::max(nanoseconds_of(span.start), drawn_until_);
    const std::int64_t end = nanoseconds_of(span.end);
    drawn_until_ = std::max(std::min(end, nanoseconds_of(next_start)), start + 1);
    const std::string detail = R"("detail":)" + text::json_string(span.detail);
    add("X", span.name,
        fmt::format(R"("ts":{},"dur":{},"args":{{{}}})", as_microseconds(start),
                    as_microseconds(drawn_until_ - start), detail));
    if (drawn_until_ >= end) return;
    const std::string flight = fmt::format(R"("cat":"flight","id2":{{"local":"{}"}})", ++flights_);
    add("b", "in flight",
        fmt::format(R"({},"ts":{},"args":{{"task":{},{}}})", flight, as_microseconds(drawn_until_),
                    text::json_string(span.name), detail));
    add("e", "in flight", fmt::format(R"({},"ts":{})", flight, as_microseconds(end)));
  }

  std::string finish() && { return std::move(text_) + "\n]}\n"; }

 private:
  void add(std::string_view phase, std::string_view name, std::string_view fields) {
    text_ += fmt::format(R"({}{{"ph":"{}","name":{},"pid":{},"tid":{},{}}})",
                         std::exchange(separator_, ",\n"), phase, text::json_string(name),
                         first_process + rank_, first_thread + track_, fields);
  }

  /// Perfetto prints an id after each name, and a small one would read as "rank 0 1".
  static constexpr int first_process = 1'000'000;
  static constexpr int first_thread = 2'000'000;

  std::string text_ = R"({"displayTimeUnit":"ns","otherData":{"version":1},"traceEvents":[)";
  const char* separator_ = "\n";
  Rank rank_ = 0;
  int track_ = 0;
  std::int64_t drawn_until_ = 0;
  std::int64_t flights_ = 0;
};

}  // namespace

bool Trace::InOrderShown::operator()(const Track& a, const Track& b) const {
  if (a.first != b.first) return a.first < b.first;
  return strverscmp(a.second.c_str(), b.second.c_str()) < 0;
}

void Trace::add(Rank rank, const std::string& track, Span span) {
  if (!full()) tracks_[{rank, track}].push_back(std::move(span));
  ++offered_;
}

std::string Trace::json() const {
  EventList events;
  std::optional<Rank> named;
  for (const auto& [track, unsorted] : tracks_) {
    if (std::exchange(named, track.first) != track.first)
      events.name_rank(track.first, tracks_.rbegin()->first.first);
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
  if (offered_ == 0) log::warn("{} is empty: no traced rank finished a task", path);
  if (offered_ > most_spans) {
    log::warn("{} holds the first {} of {} spans", path, most_spans, offered_);
  }
}

}  // namespace plait
