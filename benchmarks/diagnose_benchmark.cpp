// How often `diagnose` names the part that was made faulty, on simulated profiles.
//
//     plait_diagnose_benchmark [JOBS [SEED]]
//
// Each job is drawn at random, and is diagnosed once healthy and once with one fault.
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>
#include <random>

#include "core/base/arithmetic.hpp"
#include "core/text/units.hpp"
#include "core/topology/load.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/simulated_profile.hpp"
#include "replay/profile/read_profile.hpp"

namespace plait::diagnose {
namespace {

struct Layout {
  const char* topology;
  int tensor;
  int data;
  int pipeline;
};

constexpr std::array layouts{
    Layout{"{product: atlas-800t-a2}", 8, 1, 1},
    Layout{"{product: atlas-800t-a2}", 1, 8, 1},
    Layout{"{product: atlas-800t-a2}", 2, 2, 2},
    Layout{"{product: atlas-800t-a2, servers: 2}", 8, 2, 1},
    Layout{"{product: atlas-800t-a2, servers: 3}", 1, 24, 1},
    Layout{"{product: atlas-800t-a2, servers: 4}", 8, 4, 1},
    Layout{"{product: atlas-800t-a2, servers: 4}", 8, 2, 2},
    Layout{"{product: atlas-800t-a2, servers: 4}", 4, 2, 4},
    Layout{
        "{product: atlas-800t-a2, servers: 4, network: {servers_per_leaf: 2, oversubscription: 2}}",
        4, 8, 1},
    Layout{"{product: atlas-800t-a2, servers: 4, network: {servers_per_leaf: 1, routing: ecmp}}", 8,
           4, 1},
    Layout{"{product: atlas-800t-a3}", 4, 4, 1},
};

class Draws {
 public:
  explicit Draws(std::uint32_t seed) : random_(seed) {}
  int below(int bound) { return static_cast<int>(random_() % bound); }
  double between(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }

 private:
  std::mt19937 random_;
};

SimulatedJob draw_job(const Layout& layout, Draws& draw) {
  SimulatedJob job{layout.tensor, layout.data, layout.pipeline};
  job.layers = 2 + draw.below(3);
  job.compute = draw.between(0.5e-3, 5e-3);
  job.activations = 16 * MiB << draw.below(3);
  job.gradients = 48 * MiB << draw.below(3);
  job.is_sharded = draw.below(2) == 0;
  job.overlaps_gradients = draw.below(2) == 0;
  // Some jobs run other algorithms than those that the diagnosis predicts.
  if (draw.below(4) == 0) job.settings.algorithm = "auto";
  job.kernel_noise = draw.between(0, 0.05);
  job.speed_noise = draw.between(0, 0.01);
  job.transfer_noise = draw.between(0, 0.03);
  job.clock_error = draw.below(2) == 0 ? 0 : draw.between(0, 20e-3);
  job.writes_kernels = draw.below(4) > 0;
  job.seed = draw.below(1 << 30);
  return job;
}

struct Seeded {
  std::string kind;
  Fault fault;
  /// As a finding names it.
  std::string subject;
};

/// Of a part that the job uses.
Seeded draw_fault(const SimulatedJob& job, const Cluster& cluster, Seconds step, Draws& draw) {
  const Rank rank = draw.below(job.ranks());
  const int kind = draw.below(cluster.servers() > 1 ? 4 : 3);
  const std::string npu = fmt::format("rank {}", rank);
  if (kind == 0) {
    return {"late NPU",
            {.part = Fault::Part::npu, .rank = rank, .late_by = step * draw.between(0.01, 0.1)},
            npu};
  }
  if (kind == 1) {
    return {"slow NPU",
            {.part = Fault::Part::npu, .rank = rank, .compute_factor = draw.between(0.5, 0.9)},
            npu};
  }
  Fault fault{.part = Fault::Part::nic, .rank = rank, .bandwidth_factor = draw.between(0.1, 0.75)};
  if (kind == 3)
    return {cluster.servers() == 2 ? "NIC, of 2 servers" : "NIC", fault, describe(fault)};
  if (cluster.product().port) {
    fault.part = Fault::Part::port;
    return {"port", fault, describe(fault)};
  }
  const int neighbours = job.tensor > 1 ? job.tensor : cluster.product().npus_per_server;
  const Rank peer = rank - rank % neighbours + (rank + 1 + draw.below(neighbours - 1)) % neighbours;
  fault.part = Fault::Part::link;
  std::tie(fault.rank, fault.peer) = std::minmax(rank, peer);
  return {"link", fault, describe(fault)};
}

std::vector<Finding> findings_for(const SimulatedJob& job, const Cluster& cluster, Seconds& step) {
  const auto folder =
      std::filesystem::temp_directory_path() / fmt::format("plait-diagnose-{}", getpid());
  step = write_simulated_profile(job, cluster, folder);
  const Profile profile = replay::profile::load_profile(folder, {.cluster = cluster.healthy()});
  std::filesystem::remove_all(folder);
  return diagnose(profile, cluster.healthy(), {.algorithm = "stock"}).findings;
}

struct Tally {
  int jobs = 0;
  int right = 0;
  /// The first finding names the part, and another that the profile cannot tell from it.
  int shared = 0;
};

void run(int jobs, std::uint32_t seed) {
  Draws draw(seed);
  std::map<std::string, Tally> tallies;
  for (int index = 0; index < jobs; ++index) {
    std::fflush(stdout);
    const Layout& layout = layouts[draw.below(layouts.size())];
    const Cluster cluster = parse_cluster(layout.topology);
    const SimulatedJob job = draw_job(layout, draw);
    const std::string title =
        fmt::format("job {}, {} x {} x {} with {} on {}", index, job.tensor, job.data, job.pipeline,
                    job.settings.algorithm, layout.topology);
    Seconds step = 0;
    std::vector<Finding> findings = findings_for(job, cluster, step);
    std::erase_if(findings, [](const Finding& finding) { return finding.ranks.empty(); });
    ++tallies["healthy"].jobs;
    tallies["healthy"].right += findings.empty() ? 1 : 0;
    if (!findings.empty())
      fmt::print("{}: healthy, but {}. {}\n", title, findings[0].subject, findings[0].evidence);

    const Seconds healthy = step;
    const Seeded seeded = draw_fault(job, cluster, step, draw);
    findings = findings_for(job, cluster.with_faults({seeded.fault}), step);
    const Finding first = findings.empty() ? Finding{.subject = "nothing"} : findings.front();
    const bool is_right = first.subject == seeded.subject;
    const bool is_shared = !is_right && (first.subject.starts_with(seeded.subject + " or ") ||
                                         first.subject.ends_with(" or " + seeded.subject));
    for (const std::string& kind : {seeded.kind, std::string("any fault")}) {
      ++tallies[kind].jobs;
      tallies[kind].right += is_right ? 1 : 0;
      tallies[kind].shared += is_shared ? 1 : 0;
    }
    if (is_right || is_shared) continue;
    fmt::print("{}: {} ({}, {:.2f}, costs {:.1f}%), but {}. {}\n", title, seeded.subject,
               seeded.kind, seeded.fault.bandwidth_factor * seeded.fault.compute_factor,
               100 * (step / healthy - 1), first.subject, first.evidence);
  }
  fmt::print("\n{:<18} {:>5} {:>6} {:>11}\n", "simulated", "jobs", "right", "one of two");
  for (const auto& [kind, tally] : tallies) {
    fmt::print("{:<18} {:>5} {:>6} {:>11}\n", kind, tally.jobs, tally.right, tally.shared);
  }
}

}  // namespace
}  // namespace plait::diagnose

int main(int argc, char** argv) try {
  const auto argument = [&](int index, int usual) {
    return index < argc ? static_cast<int>(plait::text::parse_whole(argv[index], 1, 1'000'000))
                        : usual;
  };
  plait::diagnose::run(argument(1, 100), argument(2, 1));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
