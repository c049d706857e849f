#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/results.hpp"
#include "cli/sweep.hpp"
#include "core/plugin/plugins.hpp"
#include "core/verify/verifier.hpp"

namespace plait::cli {
namespace {

// Fitted to proofs on 128 to 1,024 ranks. Only its order of magnitude matters.
HostUsage cost_of_proof(std::span<const Plan> plans) {
  const Plan::Group& group = plans.front().groups.front();
  const Team& team = group.team;
  Schedule schedule;
  try {
    schedule = record(group.choice.algorithm, team, 0, group.calls(0));
  } catch (const RuleViolation&) {
    return {};  // The proof fails at once, and says why.
  }
  double tasks = 0;
  for (const Passage& passage : schedule.passages) {
    tasks += static_cast<double>(passage.times) * static_cast<double>(passage.body.size());
  }
  tasks *= team.size();
  const double queues = 1.0 * team.size() * schedule.lanes();
  return {tasks * (6e-6 + 2e-9 * queues), 350 * tasks + 8 * queues * queues};
}

// What a right schedule may still fail to promise about its bits.
void require_reproducible(const verify::Proof& proof, Determinism wanted) {
  if (!proof.ranks_agree) {
    throw RuleViolation("ranks reduce an element in different orders, so their bits may differ");
  }
  if (proof.determinism >= wanted) return;
  throw RuleViolation(proof.determinism == Determinism::none
                          ? "reductions race, but the bits must repeat from run to run"
                          : "the order of reduction varies, but strict determinism is asked for");
}

Json verdict_on(const Request& request) {
  const Plan plan = fastest(request.plans);
  const Plan::Group& group = plan.groups.front();
  const Team& team = group.team;
  const auto schedule = [&](Rank rank) {
    return record(group.choice.algorithm, team, rank, group.calls(rank));
  };
  Json row =
      Json::Object{{"op", name(group.collective.op)}, {"ranks", team.size()},
                   {"bytes", group.calls.bytes()},    {"dtype", name(group.collective.type)},
                   {"requested", request.algorithm},  {"algorithm", group.choice.algorithm.name}};
  try {
    const verify::Proof proof = verify::prove(hardware_of(team), {group.calls, schedule});
    require_reproducible(proof, team.determinism());
    row.set("tasks", proof.tasks);
    if (reduces(group.collective.op)) row.set("determinism", name(proof.determinism));
    if (team.determinism() == Determinism::strict && !proof.tree.empty()) {
      row.set("tree", proof.tree);
    }
  } catch (const RuleViolation& violation) {
    row.set("failure", violation.what());
  }
  return row;
}

class VerifyCommand : public Command {
 public:
  void declare(Options& options) override {
    topology_.declare(options);
    collective_.declare(options);
    algorithms_.declare(options);
    add_format(options, format_);
    team_.declare(options);
    sweep_.declare(options);
    options.footer("Example: plait verify -t atlas-800t-a2 --op allreduce --bytes 1KiB,1GiB");
  }

  Exit run() override {
    const Cluster cluster = topology_.load();
    const Predictor predictor(cluster, team_.settings(cluster));
    const std::vector<Request> requests =
        requests_for(predictor, collective_.collectives(predictor.ranks()), algorithms_.names(),
                     Budget(sweep_), cost_of_proof);
    if (requests.empty()) throw InputError("no algorithm can serve this collective");

    std::vector<Point> points;
    points.reserve(requests.size());
    for (const Request& request : requests) {
      points.push_back({request.label(), request.cost, [&request] { return verdict_on(request); }});
    }
    const SweepResults results = sweep(points, sweep_);

    std::vector<Json> rows;
    std::string failures;
    for (std::size_t index = 0; index < points.size(); ++index) {
      if (!results.values[index]) continue;
      Json& row = rows.emplace_back(*results.values[index]);
      compare_trees(row);
      row.set("verdict", row["failure"].is_null() ? "passed" : "failed");
      if (row["failure"].is_null()) continue;
      failures += fmt::format("plait: {}: {}\n", points[index].label, row["failure"].text());
    }
    print(table_of(rows), format_);
    std::fflush(stdout);
    fmt::print(stderr, "{}", failures);
    return std::max(results.status, failures.empty() ? Exit::success : Exit::failed);
  }

 private:
  // Under strict determinism, the size must not change the order of reduction.
  void compare_trees(Json& row) {
    if (row["tree"].is_null()) return;
    const std::string tree = row["tree"].text();
    if (trees_.try_emplace(row["requested"].text(), tree).first->second == tree) return;
    row.set("failure",
            "the order of reduction is not that of the first size, but strict "
            "determinism is asked for");
  }

  static Table table_of(const std::vector<Json>& rows) {
    const auto heading_if = [&](const char* heading, auto holds) {
      return std::ranges::any_of(rows, holds) ? heading : "";
    };
    const auto was_chosen = [](const Json& row) {
      return row["requested"].text() != row["algorithm"].text();
    };
    const auto has_bits = [](const Json& row) { return !row["determinism"].is_null(); };
    return {{{"op"},
             {"ranks"},
             {.key = "bytes", .heading = "size", .is_size = true},
             {"dtype"},
             {"requested", heading_if("asked", was_chosen)},
             {"algorithm", "algorithm"},
             {"tasks", "tasks"},
             {"determinism", heading_if("determinism", has_bits)},
             {"verdict", "verdict"},
             {"failure"}},
            rows};
  }

  TopologyFlags topology_;
  CollectiveFlags collective_;
  AlgorithmFlag algorithms_{"all"};
  TeamFlags team_;
  SweepFlags sweep_;
  std::string format_;
  std::map<std::string, std::string> trees_;
};

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace plait::cli
