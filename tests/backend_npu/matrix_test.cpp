// Every operator through libhccl.so, against the reference and against the simulated backend.
#include <map>
#include <random>
#include <sstream>

#include "backend_npu/job.hpp"
#include "backend_sim/simulation.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "core/planner/planner.hpp"
#include "core/topology/load.hpp"

namespace plait::npu {
namespace {

struct Setting {
  const char* name;
  const char* topology;
  int processes;
  /// Whether the product has AllGatherV and ReduceScatterV on this layout.
  bool uneven_shares = true;
  Engine engine = Engine::host;
};

Collective shaped(Op op, Count count, int ranks, DataType type = DataType::fp32,
                  ReduceOp reduction = ReduceOp::sum) {
  Collective collective{op, count, type, reduction, has_root(op) ? ranks - 1 : 0};
  const int rows = op == Op::alltoallv || op == Op::alltoallvc ? ranks : 1;
  for (int at = 0; takes_counts(op) && at < rows * ranks; ++at)
    collective.counts.push_back(count * ((at + 1) % 3));
  for (Rank rank = 0; op == Op::batch_sendrecv && rank < ranks; ++rank) {
    collective.messages.push_back({rank, (rank + 1) % ranks, count + rank});
    collective.messages.push_back({rank, (rank + 2) % ranks, 3});
  }
  return collective;
}

std::vector<Collective> every_operator(const Setting& setting, int ranks,
                                       std::initializer_list<Count> counts) {
  std::vector<Collective> all;
  for (const Op op : all_ops) {
    if (!setting.uneven_shares && (op == Op::allgatherv || op == Op::reduce_scatterv)) continue;
    for (const Count count : counts) all.push_back(shaped(op, count, ranks));
  }
  return all;
}

/// Unlike the reference's data, these sum to other bits in another order.
std::vector<std::byte> noise(Rank rank, Bytes bytes) {
  std::minstd_rand random(rank + 1);
  std::vector<float> values(bytes / sizeof(float));
  for (float& value : values) value = static_cast<float>(random()) / 3e9F;
  const auto raw = std::as_bytes(std::span(values));
  return {raw.begin(), raw.end()};
}

std::size_t hash_of(const std::vector<std::byte>& bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

struct Observed {
  std::map<Rank, std::size_t> hashes;
  Seconds time = 0;
};

Observed simulate(const Planner& planner, const Collective& collective) {
  const Team& team = planner.team();
  const Calls calls(collective, team.size());
  const Algorithm algorithm = planner.choose(calls(0)).algorithm;
  sim::Job job{team, calls, [&](Rank rank) { return record(algorithm, team, rank, calls(rank)); }};
  const verify::Reference reference(collective, team.size());
  std::vector<std::vector<std::byte>> inputs(team.size());
  std::vector<std::vector<std::byte>> outputs(team.size());
  for (Rank rank = 0; rank < team.size(); ++rank) {
    inputs[rank].resize(reference.sizes(rank).input);
    outputs[rank].resize(reference.sizes(rank).output);
    reference.fill(rank, inputs[rank], outputs[rank]);
    inputs[rank] = noise(rank, inputs[rank].size());
    job.buffers.push_back({inputs[rank], outputs[rank]});
  }
  Observed observed{.time = sim::run(job).time};
  for (Rank rank = 0; rank < team.size(); ++rank) observed.hashes[rank] = hash_of(outputs[rank]);
  return observed;
}

class Matrix : public RunsJob, public testing::WithParamInterface<Setting> {
 protected:
  // With a buffer of 2 MiB, the larger counts take several rounds.
  static Job job() {
    return {
        GetParam().topology,
        fmt::format("HCCL_BUFFSIZE=1 HCCL_DETERMINISTIC=true PLAIT_SEND_RECV=plait PLAIT_ENGINE={}",
                    name(GetParam().engine)),
        GetParam().processes};
  }
};

TEST_P(Matrix, MatchesTheReference) {
  run_ranks(job(), [](const Member& member) {
    for (const Collective& collective : every_operator(GetParam(), member.ranks, {1, 1003})) {
      expect_right(member, collective);
      if (allows_in_place(collective.op)) expect_right(member, collective, true);
    }
    expect_right(member, shaped(Op::allreduce, 600'001, member.ranks), true);
    for (const DataType type : {DataType::int8, DataType::int16, DataType::int32, DataType::int64,
                                DataType::fp16, DataType::bf16}) {
      expect_right(member, shaped(Op::alltoallv, 5, member.ranks, type));
      for (const ReduceOp reduction : all_reductions) {
        if (reduction == ReduceOp::prod && (type == DataType::int16 || type == DataType::bf16))
          continue;
        const Op op = std::array{
            Op::allreduce, Op::reduce,
            Op::reduce_scatter}[(static_cast<int>(type) + static_cast<int>(reduction)) % 3];
        expect_right(member, shaped(op, 77, member.ranks, type, reduction));
      }
    }
  });
}

TEST_P(Matrix, MatchesTheSimulatedBackendInBytesAndTime) {
  const Cluster cluster = parse_cluster(GetParam().topology);
  const std::vector<Collective> cases = every_operator(GetParam(), cluster.ranks(), {250, 100'003});
  const Ran ran = run_ranks(job(), [&](const Member& member) {
    for (const Collective& collective : cases) {
      const Trial trial(member, collective);
      trial.set_input(
          noise(member.rank,
                buffer_sizes(Calls(collective, member.ranks)(member.rank), member.rank).input));
      member.largest(0);
      const Seconds time = trial.time(1);
      fmt::print("observed {} {} {} {}\n", &collective - cases.data(), member.rank,
                 hash_of(trial.output()), time);
      std::fflush(stdout);
    }
  });

  std::vector<Observed> observed(cases.size());
  std::istringstream words(ran.out);
  for (std::string word; words >> word;) {
    std::size_t at = 0;
    Rank rank = 0;
    Seconds time = 0;
    if (word != "observed" || !(words >> at >> rank >> observed.at(at).hashes[rank] >> time))
      continue;
    observed[at].time = std::max(observed[at].time, time);
  }
  const Planner planner(Team(cluster, {}, {GetParam().engine, 2 * MiB, Determinism::repeatable}));
  for (std::size_t at = 0; at < cases.size(); ++at) {
    SCOPED_TRACE(fmt::format("{} of {}", name(cases[at].op), cases[at].count));
    const Observed expected = simulate(planner, cases[at]);
    EXPECT_EQ(observed[at].hashes, expected.hashes);
    EXPECT_NEAR(observed[at].time, expected.time, 0.02 * expected.time);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Products, Matrix,
    testing::Values(
        Setting{"a2", "{product: atlas-800t-a2, servers: [4]}", 0},
        Setting{"a2_uneven_servers", "{product: atlas-800t-a2, servers: [3, 2]}", 5, false},
        Setting{"a2_one_by_one", "{product: atlas-800t-a2, servers: [2, 2]}", 0, true,
                Engine::host_ts},
        Setting{"ideal", "{product: ideal, npus_per_server: 2, servers: 2}", 0, true,
                Engine::host_ts},
        Setting{"a3_from_the_host", "{product: atlas-800t-a3, servers: [3]}", 0, true,
                Engine::host_ts},
        Setting{"a3_two_pods", "{product: atlas-800t-a3, servers: [2, 1, 1], servers_per_pod: 2}",
                4, false, Engine::aicpu},
        Setting{"ascend950", "{product: ascend-950, servers: [2, 2]}", 0, true, Engine::aicpu}),
    [](const auto& setting) { return setting.param.name; });

}  // namespace
}  // namespace plait::npu
