#include "core/algorithms/algorithm.hpp"

#include <fmt/core.h>

#include "core/fabric/recorder.hpp"
#include "plait/error.hpp"

namespace plait {

void require_served(const Algorithm& algorithm, const Team& team, const Call& call) {
  if (const auto obstacle = algorithm.obstacle(team, call)) {
    throw Unsupported(fmt::format("algorithm '{}' cannot run this {}: {}", algorithm.name,
                                  name(call.op), *obstacle));
  }
}

Schedule record(const Algorithm& algorithm, const Team& team, Rank rank, const Call& call) {
  require_served(algorithm, team, call);
  Recorder recorder(rank, team.size(), team.limits(),
                    [&](Rank peer) { return team.link(rank, peer); });
  algorithm.run(recorder, team, call);
  Schedule schedule = recorder.take();
  schedule.works_in_input = algorithm.works_in_input;
  return schedule;
}

}  // namespace plait
