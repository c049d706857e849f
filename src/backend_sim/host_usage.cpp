// Estimates the processor time and memory that simulating a job will take.
#include <algorithm>
#include <map>
#include <set>

#include "backend_sim/job/work_model.hpp"
#include "backend_sim/network/deferred_updates.hpp"
#include "backend_sim/shortcuts/period_skipper.hpp"
#include "backend_sim/shortcuts/rank_reduction.hpp"
#include "backend_sim/shortcuts/rank_signature.hpp"
#include "backend_sim/shortcuts/symmetry.hpp"
#include "backend_sim/simulation.hpp"
#include "core/algorithms/shape.hpp"
#include "core/base/arithmetic.hpp"
#include "core/verify/rules.hpp"

namespace plait::sim {
namespace {

// Rounded from the runs of benchmarks/simulator.py.
constexpr Seconds time_to_check_task = 2e-6;
/// A flow has about six resources.
constexpr Seconds time_to_solve_and_visit = time_to_solve_flow + 6 * time_to_visit_use;
constexpr BytesPerSecond data_rate = 4e9;
constexpr double process_memory = 36 * MiB;
constexpr double rank_memory = 2 * KiB;
constexpr double lane_memory = 1 * KiB;
constexpr double flow_memory = 1 * KiB;
constexpr double channel_memory = 24;
constexpr double route_memory = 512;
constexpr double instruction_memory = 64;
/// The reference simulator beside `--exact`, with its messages to SimGrid's process.
constexpr double reference_slowdown = 3;
/// Calls back to back usually settle into a period within this many.
constexpr int calls_before_skipping = 8;
constexpr int iterations_before_skipping = 8;
/// How often the search for symmetry, and what follows it, goes through all channels.
constexpr int passes_over_channels = 5;
/// From this many flows of one rank at once, a narrow spine puts ranks out of step.
constexpr double many_flows = 4;

/// What one rank does in one call.
struct RankWork {
  double recorded = 0;
  double issued = 0;
  /// Of those, the tasks in the later iterations of repeats that have a period.
  double skippable = 0;
  double lanes = 0;
  double channels = 0;
  /// Transfers over wires that other peers' transfers share, and the most that flow at once.
  double switched = 0;
  double at_once = 0;
  double bytes_moved = 0;
  double scratch = 0;
  /// The memory of its recorded schedule, and of the compiled parts that no other rank shares.
  double schedule_memory = 0;
  double compiled_memory = 0;
  std::uint64_t signature = 0;
  bool has_scattered_peers = false;

  void repeat(double times) {
    for (double* sum : {&recorded, &issued, &skippable, &switched, &bytes_moved, &schedule_memory,
                        &compiled_memory})
      *sum *= times;
  }
};

/// How many of a rank's transfers can flow at once: one for each lane, and one for each peer that
/// the lane has posted to and not heard from since.
class Concurrency {
 public:
  void transfer(const Task& task, bool posted) {
    auto& [peers, most] = lanes_[task.lane];
    if (posted) peers.insert(task.peer);
    most = std::max({most, peers.size(), std::size_t{1}});
  }
  void hear(const Task& task) { lanes_[task.lane].peers.erase(task.peer); }

  double most() const {
    double sum = 0;
    for (const auto& [lane, open] : lanes_) sum += static_cast<double>(open.most);
    return sum;
  }

 private:
  struct Open {
    std::set<Rank> peers;
    std::size_t most = 0;
  };
  std::map<Lane, Open> lanes_;
};

template <class T>
double memory_of(const std::vector<T>& items) {
  return static_cast<double>(items.capacity() * sizeof(T));
}

RankWork workload_of(const Job& job, Rank rank) {
  const Team& team = job.team;
  const Schedule schedule = job.schedule(rank);
  verify::check_rules(hardware_of(team), rank, job.calls(rank), schedule);
  const CompiledSchedule compiled = ScheduleCompiler(team.size(), false)(schedule);
  const RankSignature signature = signature_of(compiled, team.size());
  RankWork work{.issued = static_cast<double>(compiled.tasks),
                .lanes = static_cast<double>(compiled.lanes->size()),
                .channels = static_cast<double>(signature.ports.size()),
                .compiled_memory = memory_of(compiled.motions) + memory_of(compiled.sections),
                .signature = signature.tasks,
                .has_scattered_peers = signature.ports.is_scattered()};
  for (const CompiledSchedule::Section& section : compiled.sections) {
    if (!section.steady || section.times <= iterations_before_skipping) continue;
    work.skippable +=
        static_cast<double>(section.size * (section.times - iterations_before_skipping));
  }
  for (const Passage& passage : schedule.passages) {
    work.recorded += static_cast<double>(passage.body.size());
    work.schedule_memory += memory_of(passage.body) + memory_of(passage.motions);
  }
  work.schedule_memory += memory_of(schedule.passages) + work.recorded * instruction_memory;
  Concurrency concurrency;
  schedule.for_each_task([&](const Task& task) {
    work.bytes_moved += static_cast<double>(task.to.length);
    if (task.verb == Verb::wait) concurrency.hear(task);
    if (moves_data(task.verb) && task.peer != no_peer &&
        team.cluster().level(team.members()[rank], team.members()[task.peer]) > Level::mesh) {
      ++work.switched;
      concurrency.transfer(task, team.link(rank, task.peer).posted);
    }
    if (task.to.region != Region::scratch) return;
    work.scratch = std::max(work.scratch, static_cast<double>(task.to.end()));
  });
  work.at_once = concurrency.most();
  work.scratch = std::min(work.scratch, work.bytes_moved);
  return work;
}

bool is_hashed(const Cluster& cluster) {
  return cluster.leaves() > 1 && cluster.product().network.routing == Routing::ecmp;
}

/// Whether all servers are hindered alike.
bool is_uniform(const Cluster& cluster) {
  return cluster.faults().empty() && !is_hashed(cluster) &&
         cluster.product().network.other_nics.empty();
}

bool has_narrow_spine(const Cluster& cluster) {
  return cluster.has_narrow_uplinks() && !is_hashed(cluster);
}

/// How many ranks will be simulated if all islands have the same tasks.
double rank_classes(const Team& team) {
  const Cluster& cluster = team.cluster();
  int groups = has_narrow_spine(cluster) ? cluster.leaves() : cluster.servers();
  if (cluster.blocks() > 1) groups = cluster.blocks();
  if (cluster.product().servers_per_pod > 1) groups = cluster.pods();
  return std::min(team.size(), cluster.ranks() / groups);
}

/// Whether all ranks start and end their flows at the same instants.
bool runs_in_step(const Job& job, const RankWork& work) {
  const Cluster& cluster = job.team.cluster();
  // Flows that stay under their leaf overtake those that cross the spine.
  if (has_narrow_spine(cluster) && work.at_once >= many_flows) return false;
  return is_uniform(cluster) && job.team.shape().islands.is_even() &&
         !takes_counts(job.calls(0).op);
}

/// How often each switched transfer is solved, among `ranks` simulated ones.
double times_solved(const Job& job, const RankWork& work, double ranks, bool in_step) {
  // In step, all ranks change at one instant, and a flow is solved as its neighbours come and go.
  const double neighbours = 2 * work.at_once;
  const double flows = ranks * work.at_once;
  // SimGrid's engine solves all flows at every change.
  if (job.simulator == Simulator::simgrid) return in_step ? neighbours : flows;
  if (job.exact)
    return in_step || (work.at_once < 2 && !is_hashed(job.team.cluster())) ? neighbours : flows;
  const auto effort =
      static_cast<double>(DeferredUpdates::solves_per_change(static_cast<std::int64_t>(flows)));
  // Flows of unequal lengths never start or stop together, and so share no solving.
  const double efforts = takes_counts(job.calls(0).op) ? 12 : 4;
  return std::min(in_step ? neighbours : neighbours * work.at_once, efforts * effort);
}

}  // namespace

HostUsage host_usage_of(const Job& job, Extent extent, double scale) {
  const Team& team = job.team;
  const double ranks = team.size();
  const bool with_data = extent == Extent::with_data || !job.buffers.empty();
  const bool in_full = with_data || job.on_task;
  const bool shortens = extent == Extent::shortened && !in_full && uses_shortcuts(job);

  // The last rank of the first island, of one in the middle, and of the last.
  const int width = std::max(1, team.cluster().ranks() / team.cluster().islands());
  const int step = std::min(width, team.size());
  std::vector<RankWork> samples;
  std::set<std::uint64_t> signatures;
  for (const Rank rank :
       std::set{step - 1, team.size() / step / 2 * step + step - 1, team.size() - 1}) {
    signatures.insert(samples.emplace_back(workload_of(job, rank)).signature);
  }
  // The root's island may have far more to do than all others.
  std::ranges::stable_sort(samples, {}, &RankWork::issued);
  RankWork work = has_root(job.calls(0).op) ? samples[samples.size() / 2] : samples.back();
  work.repeat(scale);

  const bool alike = signatures.size() == 1 && is_uniform(team.cluster());
  const bool is_reduced = shortens && alike;
  double simulated = is_reduced ? rank_classes(team) : ranks;
  double recorded = is_reduced && may_infer_signatures(job) ? simulated : ranks;
  const bool in_step = extent != Extent::out_of_step && runs_in_step(job, work);
  // Many flows out of step may never find a period.
  const bool skips = shortens && may_skip(job) && (in_step || work.at_once < many_flows);
  const double calls = skips ? std::min(job.iterations, calls_before_skipping) : job.iterations;
  // After a fault, a ring needs about as many steps to settle as it has.
  const bool skips_steps = skips && team.cluster().faults().empty() && work.issued > 0;
  const double part = skips_steps ? 1 - work.skippable / work.issued : 1;
  const Seconds running =
      simulated * calls * part *
      (work.issued * time_to_simulate_task +
       work.switched * time_to_solve_and_visit * times_solved(job, work, simulated, in_step));
  Seconds time = recorded * work.recorded * time_to_record_task + running;
  if (shortens && time > job.effort && !takes_counts(job.calls(0).op) &&
      simulated >= fewest_to_approximate) {
    time = std::max(job.effort / 2, time * fewest_classes / simulated);
    simulated = recorded = std::min(simulated, job.effort / (work.recorded * time_to_record_task));
  }
  if (shortens) time += ranks * work.channels * time_to_compare_channel * passes_over_channels;
  double memory = process_memory + ranks * rank_memory + simulated * work.lanes * lane_memory +
                  simulated * work.at_once * flow_memory + work.schedule_memory +
                  recorded * work.compiled_memory;
  if (job.simulator == Simulator::simgrid) {
    time *= reference_slowdown;
    memory += simulated * (work.at_once * flow_memory + work.channels * route_memory);
  }
  // Ranks share their instructions, but unless they are alike, not their lengths.
  if (signatures.size() > 1) memory += recorded * work.recorded * sizeof(Bytes);
  if (shortens && work.has_scattered_peers) memory += ranks * work.channels * channel_memory;
  if (in_full) memory += ranks * work.recorded * sizeof(Slice);
  if (with_data) {
    time += ranks * calls * (work.issued * time_to_check_task + work.bytes_moved / data_rate);
    // The race checker's clocks: each lane and channel may know of every lane.
    const double clocks = ranks * (work.lanes + work.channels);
    memory += ranks * work.scratch + clocks * std::min<double>(4 * ranks * work.lanes, 16 * KiB);
  }
  return {.processor = time, .memory = memory, .tasks = ranks * work.issued * job.iterations};
}

}  // namespace plait::sim
