#include "backend_sim/job/job_runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backend_sim/device/id_map.hpp"
#include "core/algorithms/realign.hpp"
#include "core/verify/rules.hpp"

namespace plait::sim {
namespace {

IdMap<Rank, Seconds> lateness_by_device(const Cluster& cluster) {
  IdMap<Rank, Seconds> times;
  for (const Fault& fault : cluster.faults()) {
    if (fault.part != Fault::Part::npu) continue;
    times[fault.rank] = std::max(times[fault.rank], whole_ticks(fault.late_by));
  }
  return times;
}

}  // namespace

JobRunner::JobRunner(Machine& machine, Job job, std::shared_ptr<const SimulatedRanks> simulated,
                     int communicator, Tagger tagger, std::function<void()> done)
    : machine_(machine),
      job_(std::move(job)),
      ranks_(std::move(simulated)),
      context_{machine,
               {place_ranks(), job_.calls(0).type, job_.calls(0).reduction, communicator},
               job_.team.cluster().product().device.costs(job_.team.engine()),
               job_.team.cores(),
               has_unaligned_shares(job_.team, job_.calls(0)),
               job_.team.detour(),
               job_.iterations,
               std::move(tagger),
               [this](Seconds issued) { lane_finished(issued); }},
      done_(std::move(done)) {
  const IdMap<Rank, Seconds> lateness = lateness_by_device(job_.team.cluster());
  for (const RankProgram& program : ranks_->programs) {
    all_tasks_ += static_cast<double>(program.schedule.tasks) * job_.iterations;
    const auto late = lateness.find(job_.team.members()[program.rank]);
    const Seconds called = std::max(machine_.now() - whole_ticks(job_.head_start),
                                    late == lateness.end() ? 0 : late->second);
    for (std::size_t lane = 0; lane < program.schedule.lanes->size(); ++lane) {
      if (lane > 0 && (*program.schedule.lanes)[lane].instructions.empty()) continue;
      LaneSource& source = lanes_.emplace_back(context_, program, static_cast<Lane>(lane), called,
                                               &program == &ranks_->programs.front());
      machine_.submit(source.queue(), source, job_.team.engine());
    }
  }
}

JobRunner::~JobRunner() {
  for (const LaneSource& source : lanes_) machine_.remove_queue(source.queue());
  for (const RegionId region : regions_) machine_.remove_region(region);
}

std::vector<verify::Placement> JobRunner::place_ranks() {
  std::vector<verify::Placement> placements;
  placements.reserve(job_.team.size());
  for (const Rank device : job_.team.members()) {
    const auto rank = static_cast<Rank>(placements.size());
    verify::Placement& placement = placements.emplace_back(verify::Placement{device});
    const Bytes scratch = job_.team.limits().scratch;
    if (!job_.buffers.empty()) {
      place_buffers(rank, placement);
      placement.scratch = {keep(machine_.add_scratch(device, scratch))};
    } else if (machine_.checker() != nullptr) {
      placement.input = {keep(machine_.add_region(device, unlimited_scratch, nullptr))};
      placement.output = {keep(machine_.add_region(device, unlimited_scratch, nullptr))};
      placement.scratch = {keep(machine_.add_region(device, scratch, nullptr))};
    } else {
      placement.input = placement.output = placement.scratch = {no_region};
    }
  }
  return placements;
}

void JobRunner::place_buffers(Rank rank, verify::Placement& placement) {
  const auto [const_input, output] = job_.buffers[rank];
  // The cast is safe, because a schedule that writes to its input is refused before it runs.
  const std::span input(const_cast<std::byte*>(const_input.data()), const_input.size());
  const auto add = [&](std::span<std::byte> bytes) {
    return keep(machine_.add_region(placement.device, bytes.size(), bytes.data()));
  };
  std::byte* const input_end = input.data() + input.size();
  std::byte* const output_end = output.data() + output.size();
  const std::less<> before;
  if (!before(input.data(), output_end) || !before(output.data(), input_end)) {
    placement.input = {add(input)};
    placement.output = {add(output)};
    return;
  }
  // One region, so that the race checker sees that they overlap.
  std::byte* const begin = std::min(input.data(), output.data());
  const RegionId both = add({begin, std::max(input_end, output_end)});
  placement.input = {both, static_cast<Bytes>(input.data() - begin)};
  placement.output = {both, static_cast<Bytes>(output.data() - begin)};
}

RegionId JobRunner::keep(RegionId region) { return regions_.emplace_back(region); }

void JobRunner::lane_finished(Seconds issued) {
  all_issued_ = std::max(all_issued_, issued);
  if (++lanes_finished_ == lanes_.size()) machine_.at(all_issued_ - context_.skipped, done_);
}

double JobRunner::fraction_done() const {
  return static_cast<double>(context_.tasks_simulated + context_.tasks_skipped) /
         std::max(all_tasks_, 1.0);
}

std::vector<Rank> JobRunner::unfinished_ranks() const {
  std::vector<Rank> ranks;
  for (const LaneSource& source : lanes_) {
    const Rank device = context_.lower.placement(source.program().rank).device;
    if (source.finished() || (!ranks.empty() && ranks.back() == device)) continue;
    const std::vector<Rank>& same_class = source.program().devices;
    ranks.insert(ranks.end(), same_class.begin(), same_class.end());
    ranks.push_back(device);
  }
  return ranks;
}

const LaneSource* JobRunner::source_of(QueueId queue) const {
  const auto found = std::ranges::find(lanes_, queue, &LaneSource::queue);
  return found == lanes_.end() ? nullptr : &*found;
}

std::optional<std::string> JobRunner::name_present_task(QueueId queue) const {
  const LaneSource* source = source_of(queue);
  return source == nullptr ? std::nullopt : name_task(queue, source->number());
}

std::optional<std::string> JobRunner::name_task(QueueId queue, std::uint64_t number) const {
  const LaneSource* source = source_of(queue);
  if (source == nullptr) return std::nullopt;
  const RankProgram& program = source->program();
  const std::uint64_t wanted = number % program.schedule.tasks;
  LaneCursor cursor(program.schedule, source->lane());
  Task task;
  for (std::uint64_t at = 0; cursor.next(task, at) && at != wanted;) {
  }
  std::string text = verify::locate(program.rank, wanted, task);
  if (job_.iterations > 1) text += fmt::format(" of call {}", number / program.schedule.tasks + 1);
  return text;
}

std::optional<std::string> JobRunner::name_range(Address address, Bytes length) const {
  for (Rank rank = 0; rank < job_.team.size(); ++rank) {
    const verify::Placement& placement = context_.lower.placement(rank);
    std::vector<std::pair<Region, Address>> bases{{Region::scratch, placement.scratch},
                                                  {Region::output, placement.output},
                                                  {Region::input, placement.input}};
    // In place, the buffer that starts first holds the other.
    for (const auto& [region, base] : bases) {
      if (base != Address{address.region, 0}) continue;
      return fmt::format("{} of rank {}", describe(Slice{region, address.offset, length}), rank);
    }
  }
  return std::nullopt;
}

}  // namespace plait::sim
