#include "core/algorithms/realign.hpp"

#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {

bool has_unaligned_shares(const DeviceModel& device, Engine engine, const Call& call) {
  const Bytes line = device.unaligned.line;
  if (line == 1 || !has_shares(call.op) || traits_of(engine).uses_vector_cores) return false;
  const Blocks& shares = data_of(call);
  // Equal shares follow each other, so the second tells of them all.
  const int telling = takes_counts(call.op) ? shares.size() : std::min(2, shares.size());
  for (int share = 1; share < telling; ++share) {
    if (shares.at(share).offset % line != 0) return true;
  }
  return false;
}

std::array<BytesPerSecond, 2> rates_on_user_memory(const Team& team, Engine engine,
                                                   const Call& call) {
  const DeviceModel& device = team.cluster().product().device;
  if (!has_unaligned_shares(device, engine, call)) return {unlimited_rate, unlimited_rate};
  const int peers = std::max(1, team.shape().islands.largest - 1);
  return {device.unaligned.transfer,
          std::min(device.unaligned.transfer_reduce, device.unaligned.reduce / peers)};
}

bool is_worth_realigning(const Team& team, const Call& call) {
  if (call.op != Op::allgather && call.op != Op::reduce_scatter) return false;
  if (!has_unaligned_shares(team, call)) return false;
  const Grouping& islands = team.shape().islands;
  if (islands.largest == 1) return false;

  // These are the times for one island's shares: each link carries one, and all are staged.
  const DeviceModel& device = team.cluster().product().device;
  const auto share = static_cast<double>(data_of(call).longest());
  const Seconds slow =
      share / rates_on_user_memory(team, team.engine(), call)[reduces(call.op) ? 1 : 0];
  const Seconds staged = share / islands.link.bandwidth + islands.largest * share / device.copy;
  const Seconds second_part = exchange_time(device.costs(team.engine()), islands.largest);
  return staged + second_part < slow;
}

Algorithm realigned(Algorithm algorithm) {
  algorithm.run = [run = algorithm.run](Fabric& fabric, const Team& team, const Call& call) {
    if (!is_worth_realigning(team, call)) return run(fabric, team, call);
    const Bytes share = data_of(call).longest();
    const Bytes aligned = round_down(share, team.cluster().product().device.unaligned.line);
    run(fabric, team.through_scratch(), window_of(call, 0, aligned));
    run(fabric, team.through_scratch(), window_of(call, aligned, share));
  };
  if (algorithm.in_chunks) {
    algorithm.in_chunks = [in_chunks = algorithm.in_chunks](int chunks) {
      return realigned(in_chunks(chunks));
    };
  }
  return algorithm;
}

}  // namespace plait
