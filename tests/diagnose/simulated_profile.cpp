#include "diagnose/simulated_profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "service/predictor.hpp"
#include "service/sizes.hpp"

namespace plait::diagnose {
namespace {

using Json = nlohmann::json;
using Groups = std::vector<std::vector<Rank>>;

constexpr double epoch_us = 1.7e15;

struct Transfer {
  /// The peer's place in the group.
  int peer = 0;
  bool is_rdma = false;
  Bytes bytes = 0;
  Seconds time = 0;
};

/// What a rank does in a call that all members start at time 0.
struct Outcome {
  Seconds end = 0;
  std::vector<Transfer> transfers;
};

/// The groups call at once, so they compete for the network.
std::map<Rank, Outcome> simulate_groups(const Cluster& cluster, const Settings& settings,
                                        const Groups& groups, const Collective& collective) {
  const Predictor predictor(cluster, settings, groups);
  const Plan plan = predictor.plan(Collectives(groups.size(), collective), settings.algorithm);
  std::map<Rank, Outcome> outcomes;
  std::map<std::pair<Rank, int>, Seconds> posted_until;
  const auto on_task = [&](std::size_t group, const sim::TaskEvent& event) {
    Outcome& outcome = outcomes[event.rank];
    outcome.end = std::max(outcome.end, event.times.end);
    if (!writes_remote(event.task.verb) && !reads_remote(event.task.verb)) return;
    const bool is_rdma =
        cluster.level(event.rank, groups[group][event.task.peer]) >= Level::network;
    Seconds start = event.times.start;
    if (is_rdma) {
      // The profiler does not count the time that a write queues behind the one before.
      Seconds& until = posted_until[{event.rank, event.task.peer}];
      start = std::min(event.times.end, std::max(start, std::exchange(until, event.times.end)));
    }
    outcome.transfers.push_back(
        {event.task.peer, is_rdma, event.task.from.length, event.times.end - start});
  };
  simulate(plan, {.on_task = on_task});
  return outcomes;
}

const char* profiler_word(Op op, bool receives) {
  if (op == Op::sendrecv) return receives ? "receive" : "send";
  if (op == Op::reduce_scatter) return "reduceScatter";
  return op == Op::allgather ? "allGather" : "allReduce";
}

/// One rank's clock, and its files so far.
struct RankLog {
  Seconds now = 0;
  Seconds begin = 0;
  Seconds computing = 0;
  Seconds free = 0;
  /// When its last call ends.
  Seconds calls_end = 0;
  Seconds clock_error = 0;
  double speed = 1;
  Json calls = {{"p2p", Json::object()}, {"collective", Json::object()}};
  Json matrix = calls;
  std::string kernels = "Step Id,Name,Accelerator Core,Start Time(us),Duration(us)\n";

  double timestamp(Seconds time) const { return epoch_us + (time + clock_error) * 1e6; }
  void list(const std::string& name, const char* core, Seconds start, Seconds time) {
    kernels += fmt::format("7,{},{},{:.3f}\t,{:.3f}\n", name, core, timestamp(start), time * 1e6);
  }
};

void add_to(Json& sums, const Transfer& transfer) {
  sums["Transit Size(MB)"] =
      sums.value("Transit Size(MB)", 0.0) + static_cast<double>(transfer.bytes) / 1e6;
  sums["Transit Time(ms)"] = sums.value("Transit Time(ms)", 0.0) + transfer.time * 1e3;
}

class Recorder {
 public:
  Recorder(const SimulatedJob& job, const Cluster& cluster)
      : job_(job), network_(cluster), logs_(job.ranks()), random_(job.seed) {
    std::vector<Fault> of_links;
    std::map<int, Seconds> clock_errors;
    std::uniform_real_distribution<double> uniform(-1, 1);
    for (Rank rank = 0; rank < job.ranks(); ++rank) {
      logs_[rank].speed = noise(job.speed_noise);
      logs_[rank].clock_error =
          clock_errors.try_emplace(cluster.place(rank).server, uniform(random_) * job.clock_error)
              .first->second;
    }
    for (const Fault& fault : cluster.faults()) {
      if (fault.part != Fault::Part::npu) {
        of_links.push_back(fault);
        continue;
      }
      logs_[fault.rank].now = logs_[fault.rank].begin = fault.late_by;
      logs_[fault.rank].speed *= fault.compute_factor;
    }
    network_ = cluster.with_faults(of_links);
  }

  /// All forward passes, then all backward passes, then the gradients.
  void run_step() {
    for (const bool is_forward : {true, false}) {
      for (int microbatch = 0; microbatch < job_.microbatches; ++microbatch) {
        for (int index = 0; index < job_.pipeline; ++index) {
          run_stage(is_forward ? index : job_.pipeline - 1 - index, is_forward);
        }
      }
    }
    for (int stage = 0; stage < job_.pipeline; ++stage) {
      const Groups replicas = groups_of(stage, job_.data, job_.tensor);
      const Op op = job_.is_sharded ? Op::reduce_scatter : Op::allreduce;
      call(replicas, op, job_.gradients, !job_.overlaps_gradients);
      compute(stage, 2 * job_.compute);
      call(replicas, op, job_.gradients / 2);
      compute(stage, job_.compute);
      if (job_.is_sharded) call(replicas, Op::allgather, job_.gradients);
    }
  }

  Seconds write(const std::filesystem::path& folder) const {
    Seconds step = 0;
    for (Rank rank = 0; rank < job_.ranks(); ++rank) {
      const RankLog& log = logs_[rank];
      step = std::max(step, log.now);
      if (!job_.profiled.empty() && std::ranges::count(job_.profiled, rank) == 0) continue;
      const std::filesystem::path home = folder / fmt::format("node_{}_ascend_pt", 1000 + rank);
      const std::filesystem::path output = home / "ASCEND_PROFILER_OUTPUT";
      std::filesystem::create_directories(output);
      std::ofstream(home / fmt::format("profiler_info_{}.json", rank)) << Json{{"rank_id", rank}};
      std::ofstream(home / "profiler_metadata.json")
          << Json{{"ENV_VARIABLES", {{"HCCL_ALGO", job_.settings.hccl_algo}}}};
      std::ofstream(output / "communication.json") << Json{{"step7", log.calls}};
      if (job_.writes_matrix)
        std::ofstream(output / "communication_matrix.json") << Json{{"step7", log.matrix}};
      if (job_.writes_kernels) std::ofstream(output / "kernel_details.csv") << log.kernels;
      std::ofstream(output / "step_trace_time.csv") << fmt::format(
          "Step,Computing,Communication(Not Overlapped),Free\n7,{},{},{}\n", log.computing * 1e6,
          (log.now - log.begin - log.computing - log.free) * 1e6, log.free * 1e6);
    }
    return step;
  }

 private:
  double noise(double deviation) { return std::exp(deviation * normal_(random_)); }
  int stage_size() const { return job_.tensor * job_.data; }

  /// The groups of a stage whose members lie `stride` apart.
  Groups groups_of(int stage, int size, int stride) const {
    std::map<Rank, std::vector<Rank>> by_first;
    for (int index = 0; index < stage_size(); ++index) {
      by_first[index - index / stride % size * stride].push_back(stage * stage_size() + index);
    }
    Groups groups;
    for (const auto& [first, members] : by_first) groups.push_back(members);
    return groups;
  }

  void run_stage(int stage, bool is_forward) {
    const Groups groups = groups_of(stage, job_.tensor, 1);
    for (int half = 0; half < 2 * job_.layers; ++half) {
      if (job_.is_sharded) call(groups, Op::allgather, job_.activations);
      compute(stage, job_.compute * (is_forward ? 1 : 2));
      call(groups, job_.is_sharded ? Op::reduce_scatter : Op::allreduce, job_.activations);
    }
    const int next = stage + (is_forward ? 1 : -1);
    if (next < 0 || next == job_.pipeline) return;
    Groups pairs;
    for (int index = 0; index < stage_size(); ++index) {
      pairs.push_back({std::min(stage, next) * stage_size() + index,
                       std::max(stage, next) * stage_size() + index});
    }
    call(pairs, Op::sendrecv, job_.activations / job_.tensor, true, is_forward ? 0 : 1);
  }

  void compute(int stage, Seconds time) {
    constexpr Seconds launch = 20e-6;
    for (Rank rank = stage * stage_size(); rank < (stage + 1) * stage_size(); ++rank) {
      RankLog& log = logs_[rank];
      const Seconds taken = time * noise(job_.kernel_noise) / log.speed;
      log.list("MatMul", "AI_CORE", log.now, taken);
      log.now += taken + launch;
      log.computing += taken;
      log.free += launch;
    }
  }

  void call(const Groups& groups, Op op, Bytes bytes, bool blocks = true, int sender = 0) {
    const auto size = static_cast<int>(groups.front().size());
    if (size == 1) return;
    const auto [known, is_new] = simulated_.try_emplace({groups, op, bytes, sender});
    if (is_new) {
      Collective collective = with_size({.op = op, .type = DataType::fp16}, bytes, size);
      if (op == Op::sendrecv) collective.messages = {{sender, 1 - sender, collective.count}};
      known->second = simulate_groups(network_, job_.settings, groups, collective);
    }
    for (const std::vector<Rank>& members : groups) {
      Seconds last = 0;
      for (const Rank rank : members)
        last = std::max({last, logs_[rank].now, logs_[rank].calls_end});
      auto& [id, counter] =
          communicators_.try_emplace(members, 9'000'000'000 + communicators_.size() * 7919, 0)
              .first->second;
      for (int place = 0; place < size; ++place) {
        RankLog& log = logs_[members[place]];
        const Outcome& outcome = known->second.at(members[place]);
        const Seconds start = std::max(log.now, log.calls_end);
        log.calls_end = last + outcome.end;
        if (blocks) log.now = log.calls_end;
        const std::string word = profiler_word(op, place != sender);
        const std::string name = fmt::format("hcom_{}__{:03}_{}_1", word, id % 1000, counter);
        log.list(name, "COMMUNICATION", start, log.calls_end - start);
        const char* const section = op == Op::sendrecv ? "p2p" : "collective";
        Json& entry = log.calls[section][fmt::format("{}@{}", name, id)];
        entry["Communication Time Info"] = {{"Start Timestamp(us)", log.timestamp(start)},
                                            {"Elapse Time(ms)", (log.calls_end - start) * 1e3}};
        add_transfers(outcome, place, entry["Communication Bandwidth Info"],
                      log.matrix[section][fmt::format(
                          "{}-total@{}", op == Op::reduce_scatter ? "reduce" : word, id)]);
      }
      ++counter;
    }
  }

  void add_transfers(const Outcome& outcome, int place, Json& kinds, Json& links) {
    const Json none{{"Transit Size(MB)", 0.0},
                    {"Transit Time(ms)", 0.0},
                    {"Size Distribution", Json::object()}};
    kinds = {{"HCCS", none}, {"RDMA", none}};
    links[fmt::format("{0}-{0}", place)] = {{"Transport Type", "LOCAL"}, {"Transit Size(MB)", 0}};
    const double stretch = noise(job_.transfer_noise);
    for (Transfer transfer : outcome.transfers) {
      transfer.time *= stretch;
      const char* const kind = transfer.is_rdma ? "RDMA" : "HCCS";
      add_to(kinds[kind], transfer);
      Json& sized = kinds[kind]["Size Distribution"]
                         [fmt::format("{}", static_cast<double>(transfer.bytes) / 1e6)];
      if (sized.is_null()) sized = {0, 0.0};
      sized = {sized[0].get<int>() + 1, sized[1].get<double>() + transfer.time * 1e3};
      Json& link = links[fmt::format("{}-{}", place, transfer.peer)];
      link["Transport Type"] = kind;
      add_to(link, transfer);
    }
  }

  const SimulatedJob& job_;
  Cluster network_;
  std::vector<RankLog> logs_;
  std::mt19937 random_;
  std::normal_distribution<double> normal_;
  std::map<std::tuple<Groups, Op, Bytes, int>, std::map<Rank, Outcome>> simulated_;
  /// The id of each, and how many calls it has had.
  std::map<std::vector<Rank>, std::pair<std::uint64_t, int>> communicators_;
};

}  // namespace

Seconds write_simulated_profile(const SimulatedJob& job, const Cluster& cluster,
                                const std::filesystem::path& folder) {
  Recorder recorder(job, cluster);
  recorder.run_step();
  return recorder.write(folder);
}

}  // namespace plait::diagnose
