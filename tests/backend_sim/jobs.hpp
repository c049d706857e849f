// Jobs of the built-in algorithms, and real data for them.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend_sim/simulation.hpp"
#include "core/algorithms/algorithm.hpp"
#include "core/planner/planner.hpp"
#include "core/topology/load.hpp"
#include "core/verify/reference.hpp"

namespace plait::sim {

inline Job job_of(const Team& team, const Collective& collective, const Algorithm& algorithm) {
  const Calls calls(collective, team.size());
  return {team, calls, [=](Rank rank) { return record(algorithm, team, rank, calls(rank)); }};
}

inline Job job_of(const Team& team, const Collective& collective, std::string_view algorithm) {
  const Call call = Calls(collective, team.size())(0);
  return job_of(team, collective, Planner(team).choose(call, algorithm).algorithm);
}

inline Seconds busy_time(const Outcome& outcome, WireId wire) {
  const auto found = std::ranges::find(outcome.wire_busy, wire, &WireTime::wire);
  return found == outcome.wire_busy.end() ? 0 : found->busy;
}

/// Gives a job its buffers, and checks them afterwards.
class Data {
 public:
  Data(Job& job, const Collective& collective) : reference_(collective, job.team.size(), 1) {
    for (Rank rank = 0; rank < job.team.size(); ++rank) {
      const BufferSizes sizes = reference_.sizes(rank);
      reference_.fill(rank, inputs_.emplace_back(sizes.input), outputs_.emplace_back(sizes.output));
      job.buffers.push_back({inputs_.back(), outputs_.back()});
    }
  }

  std::optional<std::string> mismatch() const {
    for (Rank rank = 0; rank < std::ssize(outputs_); ++rank) {
      if (auto wrong = reference_.mismatch(rank, outputs_[rank])) return wrong;
    }
    return std::nullopt;
  }

 private:
  verify::Reference reference_;
  std::vector<std::vector<std::byte>> inputs_;
  std::vector<std::vector<std::byte>> outputs_;
};

}  // namespace plait::sim
