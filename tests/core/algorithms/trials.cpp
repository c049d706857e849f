#include "core/algorithms/trials.hpp"

#include <fmt/core.h>

#include "backend_sim/simulation.hpp"
#include "core/base/enums.hpp"
#include "core/topology/bound.hpp"
#include "core/topology/load.hpp"
#include "core/verify/reference.hpp"
#include "plait/error.hpp"

namespace plait::trials {
namespace {

sim::Job job_for(const Algorithm& algorithm, const Team& team, const Collective& collective) {
  const Calls calls(collective, team.size());
  return {team, calls, [=](Rank rank) { return record(algorithm, team, rank, calls(rank)); }};
}

testing::AssertionResult failure(const Algorithm& algorithm, const Collective& collective,
                                 const std::string& what) {
  return testing::AssertionFailure()
         << fmt::format("{} {} of {} {} ({}, root {}): {}", algorithm.name, name(collective.op),
                        collective.count, name(collective.type), name(collective.reduction),
                        collective.root, what);
}

}  // namespace

Team team_of(const std::string& yaml, TeamOptions options, std::vector<Rank> members) {
  return Team(parse_cluster(yaml), std::move(members), options);
}

std::vector<Collective> every_operator(int ranks, Count count, DataType type, ReduceOp reduction) {
  // From nothing to twice the count.
  const auto uneven = [&](Count index) { return count * ((index * 7 + count) % 5) / 2; };
  const auto rank = [&](Count index) { return static_cast<Rank>(index % ranks); };
  std::vector<Collective> all;
  for (const Op op : all_ops) {
    if ((op == Op::sendrecv && ranks == 1) || (reduces(op) && !is_reducible(type))) continue;
    Collective collective{op, count, type, reduction, rank(count)};
    const bool square = op == Op::alltoallv || op == Op::alltoallvc;
    for (int index = 0; takes_counts(op) && index < (square ? ranks * ranks : ranks); ++index) {
      collective.counts.push_back(uneven(index + index / ranks));
    }
    for (Count index = 0; op == Op::batch_sendrecv && index < Count{3} * ranks; ++index) {
      collective.messages.push_back({rank(index), rank(index + index / 2), uneven(index)});
    }
    all.push_back(std::move(collective));
  }
  return all;
}

std::vector<Algorithm> every_algorithm() {
  std::vector<Algorithm> all(builtin_algorithms().begin(), builtin_algorithms().end());
  for (const Algorithm& algorithm : builtin_algorithms()) {
    if (algorithm.in_chunks) all.push_back(algorithm.in_chunks(5));
  }
  return all;
}

bool serves(const Algorithm& algorithm, const Team& team, const Collective& collective) {
  return !algorithm.obstacle(team, Calls(collective, team.size())(0));
}

verify::Proof prove(const Algorithm& algorithm, const Team& team, const Collective& collective) {
  const sim::Job job = job_for(algorithm, team, collective);
  return verify::prove(hardware_of(team), {job.calls, job.schedule});
}

testing::AssertionResult is_proved(const Algorithm& algorithm, const Team& team,
                                   const Collective& collective) {
  try {
    const verify::Proof proof = prove(algorithm, team, collective);
    if (!proof.ranks_agree) return failure(algorithm, collective, "ranks get different bits");
    if (proof.determinism < std::min(team.determinism(), Determinism::repeatable)) {
      return failure(algorithm, collective, "its bits may differ between runs");
    }
  } catch (const Error& error) {
    return failure(algorithm, collective, error.what());
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult runs_right(const Algorithm& algorithm, const Team& team,
                                    const Collective& collective, bool in_place) {
  const verify::Reference reference(collective, team.size());
  sim::Job job = job_for(algorithm, team, collective);
  std::vector<std::vector<std::byte>> memory;
  for (Rank rank = 0; rank < team.size(); ++rank) {
    const auto [input, output] = reference.sizes(rank);
    const auto overlay = in_place ? in_place_overlay(job.calls(rank), rank) : std::nullopt;
    const Overlay places = overlay.value_or(Overlay{0, input, input + output});
    const std::span all(memory.emplace_back(places.size));
    reference.fill(rank, all.subspan(places.input, input), all.subspan(places.output, output));
    job.buffers.push_back({all.subspan(places.input, input), all.subspan(places.output, output)});
  }

  try {
    const Seconds time = sim::run(job).time;
    for (Rank rank = 0; rank < team.size(); ++rank) {
      if (const auto wrong = reference.mismatch(rank, job.buffers[rank].output)) {
        return failure(algorithm, collective, *wrong);
      }
    }
    job.buffers.clear();
    job.exact = true;
    if (sim::run(job).time != time) return failure(algorithm, collective, "data changes the time");
    const Seconds bound = lower_bound(team.cluster(), team.members(), collective);
    if (time < bound * (1 - 1e-9)) {
      return failure(algorithm, collective,
                     fmt::format("{} s is below the bound of {} s", time, bound));
    }
  } catch (const Error& error) {
    return failure(algorithm, collective, error.what());
  }
  return testing::AssertionSuccess();
}

Seconds simulated_time(const Algorithm& algorithm, const Team& team, const Collective& collective) {
  return sim::run(job_for(algorithm, team, collective)).time;
}

}  // namespace plait::trials
