// The Fabric of a real NPU. It lowers tasks to the vendor's threads, channels and notifies once;
// the program that results is run for every call of that shape, by the host or by the AICPU.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "backend_npu/kernel/program.hpp"
#include "backend_npu/resources.hpp"
#include "core/algorithms/team.hpp"
#include "core/fabric/schedule.hpp"
#include "plait/collective.hpp"

namespace plait::npu {

/// The bytes of a program that has passed program::decode.
class Program {
 public:
  /// Throws RuleViolation if they do not.
  explicit Program(std::vector<std::byte> bytes);
  Program(Program&&) = default;
  Program& operator=(Program&&) = default;

  const std::vector<std::byte>& bytes() const { return bytes_; }
  const program::View& view() const { return view_; }

 private:
  std::vector<std::byte> bytes_;
  program::View view_{};
};

class NpuFabric final : public Fabric {
 public:
  NpuFabric(Team team, Rank rank)
      : team_(std::move(team)), rank_(rank), channels_(team_.size(), no_channel) {}

  Rank rank() const override { return rank_; }
  int size() const override { return team_.size(); }
  Link link(Rank peer) const override { return team_.link(rank_, peer); }
  const Limits& limits() const override { return team_.limits(); }

  /// Acquires what the tasks so far need, which may wait for their peers.
  Program finish(const Call& call, Resources& resources) const;

 private:
  static constexpr std::uint32_t no_channel = ~std::uint32_t{0};

  void enqueue(const Task& task) override;
  void enqueue_transfer(const Task& task, program::Instruction step);
  std::uint32_t channel_to(Rank peer);
  std::uint32_t notify_of(Lane lane, Signal signal);

  Team team_;
  Rank rank_;
  std::vector<program::Instruction> instructions_;
  /// Peers and each lane's signals are numbered as they appear, so that we ask for few of them.
  std::vector<Rank> peers_;
  /// For each rank, its position in `peers_`, or no_channel.
  std::vector<std::uint32_t> channels_;
  std::vector<std::map<Signal, std::uint32_t>> notifies_{1};
};

}  // namespace plait::npu
