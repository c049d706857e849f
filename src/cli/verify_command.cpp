#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/sweep.hpp"
#include "cli/table.hpp"
#include "core/base/enums.hpp"
#include "core/plugin/plugins.hpp"
#include "core/verify/verifier.hpp"

namespace plait::cli {
namespace {

// Fitted to proofs on 128 to 1,024 ranks. Only its order of magnitude matters.
HostUsage cost_of_proof(std::span<const Plan> plans) {
  const GroupPlan& group = plans.front().groups.front();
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

// A schedule can give the right sums and still reduce in an order that changes their bits. That
// fails if ranks differ, or if it breaks the level of determinism that was asked for.
void require_reproducible(const verify::Proof& proof, Determinism wanted) {
  if (!proof.ranks_agree) {
    throw RuleViolation("ranks reduce an element in different orders, so their bits may differ");
  }
  if (proof.determinism >= wanted) return;
  throw RuleViolation(proof.determinism == Determinism::none
                          ? "reductions race, but the bits must repeat from run to run"
                          : "the order of reduction varies, but strict determinism is asked for");
}

Json verdict_on(const PlannedRow& planned) {
  const Plan plan = fastest(planned.plans);
  const GroupPlan& group = plan.groups.front();
  const Team& team = group.team;
  const auto schedule = [&](Rank rank) {
    return record(group.choice.algorithm, team, rank, group.calls(rank));
  };
  Json row = {{"op", name(group.collective.op)}, {"ranks", team.size()},
              {"bytes", group.calls.bytes()},    {"dtype", name(group.collective.type)},
              {"requested", planned.algorithm},  {"algorithm", group.choice.algorithm.name}};
  try {
    const verify::Proof proof = verify::prove(hardware_of(team), {group.calls, schedule});
    // No order can change the result of integers, so they need not keep one.
    const Determinism wanted = is_rounded(group.collective.type)
                                   ? team.determinism()
                                   : std::min(team.determinism(), Determinism::repeatable);
    require_reproducible(proof, wanted);
    row["tasks"] = proof.tasks;
    if (reduces(group.collective.op)) row["determinism"] = name(proof.determinism);
    if (wanted == Determinism::strict && !proof.tree.empty()) {
      row["tree"] = proof.tree;
    }
  } catch (const RuleViolation& violation) {
    row["failure"] = violation.what();
  }
  return row;
}

class VerifyCommand : public Command {
 public:
  void declare(Options& options) override {
    topology_.declare(options);
    add_collective_flags(options, collective_);
    add_algorithm_flag(options, algorithms_);
    add_format(options, format_);
    options.add("--ranks", ranks_, "The ranks that take part, as 0-3,8; by default, all")
        .takes("LIST");
    add_library_flags(options, settings_);
    add_budget_flags(options, budget_);
    options.footer("Example: plait verify -t atlas-800t-a2 --op allreduce --bytes 1KiB,1GiB");
  }

  Exit run() override {
    const Cluster cluster = apply_vendor_variables(topology_.load(), settings_);
    PredictionRequest request{.settings = parse_settings(settings_),
                              .collective = parse_collective(collective_),
                              .algorithms = parse_algorithms(algorithms_)};
    if (!ranks_.empty()) request.groups = parse_members({.ranks = {ranks_}}, cluster);
    const std::vector<PlannedRow> planned_rows =
        plan_request(cluster, request, Budget(budget_), cost_of_proof).rows;
    if (planned_rows.empty()) throw InputError("no algorithm can serve this collective");

    std::vector<SweepPoint> points;
    points.reserve(planned_rows.size());
    for (const PlannedRow& planned : planned_rows) {
      points.push_back({planned.label(), planned.cost, [&planned] { return verdict_on(planned); }});
    }
    const SweepResults results = sweep(points, budget_);

    std::vector<Json> rows;
    std::string failures;
    for (std::size_t index = 0; index < points.size(); ++index) {
      if (!results.values[index]) continue;
      Json& row = rows.emplace_back(*results.values[index]);
      compare_trees(row);
      row["verdict"] = row.contains("failure") ? "failed" : "passed";
      if (!row.contains("failure")) continue;
      failures +=
          fmt::format("plait: {}: {}\n", points[index].label, row.at("failure").get<std::string>());
    }
    print(table_of(rows), format_);
    std::fflush(stdout);
    fmt::print(stderr, "{}", failures);
    return std::max(results.status, failures.empty() ? Exit::success : Exit::failed);
  }

 private:
  // Under strict determinism, the size must not change the order of reduction.
  void compare_trees(Json& row) {
    if (!row.contains("tree")) return;
    const std::string tree = row.at("tree").get<std::string>();
    if (trees_.try_emplace(row.at("requested").get<std::string>(), tree).first->second == tree)
      return;
    row["failure"] =
        "the order of reduction is not that of the first size, but strict "
        "determinism is asked for";
  }

  static Table table_of(const std::vector<Json>& rows) {
    const auto heading_if = [&](const char* heading, auto holds) {
      return std::ranges::any_of(rows, holds) ? heading : "";
    };
    const auto was_chosen = [](const Json& row) {
      return row.at("requested") != row.at("algorithm");
    };
    const auto has_bits = [](const Json& row) { return row.contains("determinism"); };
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
  CollectiveArguments collective_;
  std::string algorithms_ = "all";
  std::string ranks_;
  SettingsArguments settings_;
  BudgetOptions budget_;
  std::string format_;
  std::map<std::string, std::string> trees_;
};

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace plait::cli
