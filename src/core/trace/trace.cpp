#include "core/trace/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "core/base/log.hpp"
#include "core/text/file.hpp"
#include "core/text/json.hpp"

namespace plait {
namespace {

/// Viewers round times to whole nanoseconds, so overlaps are decided on the rounded times.
std::int64_t nanoseconds_of(Seconds time) { return std::llround(time * 1e9); }
double as_microseconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

/// Turns each event into a line of text as it arrives. A JSON tree of a million events would take
/// several times the memory of its text.
class EventWriter {
 public:
  EventWriter()
      : text_(text::compact_json({{"displayTimeUnit", "ns"},
                                  {"otherData", {{"version", 1}}},
                                  {"traceEvents", Json::array()}})) {
    // The events go between the brackets of the empty list.
    const std::size_t end_of_list = text_.rfind(']');
    ending_ = text_.substr(end_of_list);
    text_.resize(end_of_list);
  }

  /// Perfetto sorts names as text, so every rank is padded to as many digits as the highest.
  void start_rank(Rank rank, Rank highest) {
    rank_ = rank;
    add_metadata("process_name", "name",
                 fmt::format("rank {:0{}}", rank, std::to_string(highest).size()));
    add_metadata("process_sort_index", "sort_index", rank);
  }

  void start_track(const std::string& name) {
    ++track_;
    drawn_until_ = 0;
    add_metadata("thread_name", "name", name);
    add_metadata("thread_sort_index", "sort_index", track_);
  }

  /// `next_start` is when the track's next span begins, where this one is cut off.
  void add_span(const Trace::Span& span, Seconds next_start) {
    // Viewers stack spans that start together, so each gets a nanosecond of its own.
    const std::int64_t start = std::max(nanoseconds_of(span.start), drawn_until_);
    const std::int64_t end = nanoseconds_of(span.end);
    drawn_until_ = std::max(std::min(end, nanoseconds_of(next_start)), start + 1);
    set_text(span_["name"], span.name);
    span_["ts"] = as_microseconds(start);
    span_["dur"] = as_microseconds(drawn_until_ - start);
    set_text(span_["args"]["detail"], span.detail);
    add(span_);
    if (drawn_until_ >= end) return;

    const std::string id = std::to_string(++flights_);
    add_flight(flight_begin_, id, drawn_until_, &span);
    add_flight(flight_end_, id, end, nullptr);
  }

  std::string finish() && { return std::move(text_) + '\n' + ending_ + '\n'; }

 private:
  /// With the members that every event starts with.
  static Json event_of(const char* phase, const char* name) {
    return {{"ph", phase}, {"name", name}, {"pid", 0}, {"tid", 0}};
  }

  /// Assigning a new value would allocate, and this reuses the string that is there.
  static void set_text(Json& member, const std::string& text) {
    if (!member.is_string()) member = "";
    member.get_ref<std::string&>() = text;
  }

  void add_metadata(const char* name, const char* key, Json value) {
    Json event = event_of("M", name);
    event["args"][key] = std::move(value);
    add(event);
  }

  /// One end of an asynchronous slice, which viewers draw beside the track. Only the beginning
  /// describes the span.
  void add_flight(Json& event, const std::string& id, std::int64_t time, const Trace::Span* span) {
    set_text(event["cat"], "flight");
    set_text(event["id2"]["local"], id);
    event["ts"] = as_microseconds(time);
    if (span != nullptr) {
      set_text(event["args"]["task"], span->name);
      set_text(event["args"]["detail"], span->detail);
    }
    add(event);
  }

  void add(Json& event) {
    event["pid"] = first_process + rank_;
    event["tid"] = first_thread + track_;
    text_ += std::exchange(separator_, ",\n");
    text_ += text::compact_json(event);
  }

  /// Perfetto prints an id after each name, and a small one would read as "rank 0 1".
  static constexpr int first_process = 1'000'000;
  static constexpr int first_thread = 2'000'000;

  std::string text_;
  std::string ending_;
  const char* separator_ = "\n";
  /// Each is filled in and written again and again, which is quicker than building an object.
  Json span_ = event_of("X", "");
  Json flight_begin_ = event_of("b", "in flight");
  Json flight_end_ = event_of("e", "in flight");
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
  EventWriter events;
  std::optional<Rank> named;
  for (const auto& [track, unsorted] : tracks_) {
    if (std::exchange(named, track.first) != track.first)
      events.start_rank(track.first, tracks_.rbegin()->first.first);
    events.start_track(track.second);
    std::vector<Span> spans = unsorted;
    std::ranges::stable_sort(spans, {}, [](const Span& s) { return std::pair(s.start, s.end); });
    for (std::size_t i = 0; i < spans.size(); ++i) {
      events.add_span(spans[i], i + 1 < spans.size() ? spans[i + 1].start : spans[i].end);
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
