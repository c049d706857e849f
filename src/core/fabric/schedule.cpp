#include "core/fabric/schedule.hpp"

#include <fmt/core.h>

#include <array>

namespace plait {

std::string_view name(Verb verb) {
  static constexpr std::array<std::string_view, 8> names{
      "copy", "reduce", "write", "write_reduce", "read", "read_reduce", "signal", "wait"};
  return names.at(static_cast<std::size_t>(verb));
}

std::string title_of(Verb verb, Rank peer) {
  if (peer == no_peer) return std::string(name(verb));
  const std::string_view way = verb == Verb::wait ? "for" : (reads_remote(verb) ? "from" : "to");
  return fmt::format("{} {} rank {}", name(verb), way, peer);
}

std::string describe(const Slice& slice) {
  static constexpr std::array<std::string_view, 3> regions{"input", "output", "scratch"};
  return fmt::format("{}[{}, {})", regions.at(static_cast<std::size_t>(slice.region)), slice.offset,
                     slice.end());
}

std::string describe(const Task& task) {
  const std::string on_peer = fmt::format(" on rank {}", task.peer);
  if (moves_data(task.verb)) {
    return fmt::format("{} {}{} from {}{}", name(task.verb), describe(task.to),
                       writes_remote(task.verb) ? on_peer : "", describe(task.from),
                       reads_remote(task.verb) ? on_peer : "");
  }
  const int signal = static_cast<int>(task.signal);
  const bool raises = task.verb == Verb::signal;
  if (task.peer != no_peer) {
    return raises ? fmt::format("signal {} to rank {}", signal, task.peer)
                  : fmt::format("wait for signal {} from rank {}", signal, task.peer);
  }
  return raises ? fmt::format("signal {} to lane {}", signal, static_cast<int>(task.target))
                : fmt::format("wait for signal {} from another lane", signal);
}

int Schedule::lanes() const {
  Lane highest = Lane::main;
  for (const Passage& passage : passages) {
    for (const Task& task : passage.body) highest = std::max({highest, task.lane, task.target});
  }
  return static_cast<int>(highest) + 1;
}

}  // namespace plait
