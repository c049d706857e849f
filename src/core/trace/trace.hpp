// A timeline in the Chrome trace format, which ui.perfetto.dev and chrome://tracing open.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "plait/types.hpp"

namespace plait {

/// Each rank appears as a process, and each of its tracks as a thread.
class Trace {
 public:
  /// Viewers give up not far above this. Spans beyond it are dropped, with a warning.
  static constexpr std::size_t most_spans = 1'000'000;

  struct Span {
    std::string name;
    Seconds start = 0;
    Seconds end = 0;
    /// Shown when the span is selected.
    std::string detail{};
  };

  /// Spans may come in any order. Where one outlasts the start of the track's next, as a posted
  /// write does, the rest of it is drawn separately as "in flight".
  void add(Rank rank, const std::string& track, Span span);
  bool full() const { return offered_ >= most_spans; }

  std::string json() const;
  /// Replaces the file in one step. Throws InputError.
  void write(const std::string& path) const;

 private:
  using Track = std::pair<Rank, std::string>;
  /// Puts "lane 2" before "lane 10".
  struct InOrderShown {
    bool operator()(const Track& a, const Track& b) const;
  };

  std::map<Track, std::vector<Span>, InOrderShown> tracks_;
  std::size_t offered_ = 0;
};

}  // namespace plait
