#include "backend_sim/shortcuts/lockstep.hpp"

#include <algorithm>
#include <utility>

#include "backend_sim/device/id_map.hpp"

namespace plait::sim {
namespace {

class LockstepBuilder {
 public:
  LockstepBuilder(const Channels& channels, const RankClasses& classes, SimulatedRanks& simulated,
                  std::span<const Team> copies)
      : channels_(channels),
        representatives_(classes.representatives),
        simulated_(simulated),
        teams_{channels.team()},
        routes_(channels.team().cluster()),
        first_ports_(channels.team().size()) {
    teams_.insert(teams_.end(), copies.begin(), copies.end());
    std::vector<RankProgram*> programs(channels.team().size());
    for (RankProgram& program : simulated.programs) {
      programs[program.rank] = &program;
      first_ports_[program.rank] = static_cast<std::uint32_t>(ports_.size());
      channels.signatures()[program.rank].ports.for_each(
          [&](int /*port*/, Rank peer) { ports_.push_back({&program.channels[peer]}); });
    }
    for (Rank rank = 0; rank < channels.team().size(); ++rank) {
      RankProgram& program = *programs[representatives_[rank]];
      for (const Team& team : teams_) {
        const Rank device = team.members()[rank];
        program.devices.push_back(device);
        if (is_represented(device)) program.local_tasks.pairs.push_back({device, device});
      }
    }
  }

  void add(const Channel& channel) {
    const std::uint32_t ours = first_ports_[representatives_[channel.rank]] + channel.port;
    const std::uint32_t theirs = first_ports_[representatives_[channel.peer]] + channel.far_port;
    // The first channel between two ports of classes carries the signals of all such channels.
    if (std::exchange(ports_[ours].latest_partner, theirs) != theirs &&
        joined_.try_emplace(std::uint64_t{ours} << 32U | theirs).second) {
      ports_[ours].channel->signals_sent.push_back({channel.rank, channel.peer});
      ports_[theirs].channel->signals_awaited.push_back({channel.rank, channel.peer});
    }
    for (const Team& team : teams_) {
      add_transfer(ports_[ours], {team.members()[channel.rank], team.members()[channel.peer]});
    }
  }

 private:
  /// A port of a class.
  struct Port {
    ClassChannel* channel = nullptr;
    Seconds longest_latency = -1;
    std::uint32_t latest_partner = ~std::uint32_t{0};
  };

  void add_transfer(Port& port, DevicePair pair) {
    Bundle& bundle = port.channel->transfers;
    const Cluster& cluster = routes_.cluster();
    // Links of one kind differ in latency only by their hops.
    if (port.longest_latency < 0 || cluster.product().network.hop_latency > 0) {
      const Seconds latency = cluster.link(pair.device, pair.peer).latency;
      if (latency > port.longest_latency) bundle.slowest = pair;
      port.longest_latency = std::max(port.longest_latency, latency);
    }
    if (is_represented(pair.device) || is_represented(pair.peer) ||
        crosses_representative(pair.device, pair.peer) ||
        (cluster.level(pair.device, pair.peer) < Level::network &&  // RoCE has no reads.
         crosses_representative(pair.peer, pair.device))) {
      bundle.pairs.push_back(pair);
    }
  }

  bool is_represented(Rank device) const {
    return !simulated_.resources || simulated_.resources->devices[device] == device;
  }

  bool crosses_representative(Rank from, Rank to) {
    const std::vector<std::int32_t>& wires = simulated_.resources->wires;
    routes_.route(from, to, route_, channels_.team().detour());
    return std::ranges::any_of(
        route_, [&](WireId wire) { return wire >= std::ssize(wires) || wires[wire] == wire; });
  }

  const Channels& channels_;
  const std::vector<Rank>& representatives_;
  SimulatedRanks& simulated_;
  std::vector<Team> teams_;
  SurvivingRoutes routes_;
  /// The ports of all classes, and for each representative the index of its first.
  std::vector<Port> ports_;
  std::vector<std::uint32_t> first_ports_;
  /// The pairs of such indices that a channel joins.
  IdMap<std::uint64_t, bool> joined_;
  Route route_;
};

}  // namespace

SimulatedRanks in_lockstep(const Channels& channels, const RankClasses& classes,
                           std::vector<RankProgram> programs,
                           std::shared_ptr<const ResourceClasses> resources,
                           std::span<const Team> copies) {
  SimulatedRanks simulated{std::move(programs), std::move(resources),
                           !classes.is_exact || !copies.empty()};
  LockstepBuilder builder(channels, classes, simulated, copies);
  channels.for_each([&](const Channel& channel) { builder.add(channel); });
  return simulated;
}

}  // namespace plait::sim
