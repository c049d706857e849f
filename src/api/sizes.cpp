#include "api/sizes.hpp"

#include "core/fabric/call.hpp"

namespace plait {
namespace {

constexpr bool splits_into_shares(Op op) {
  return op == Op::allgather || op == Op::reduce_scatter || op == Op::scatter ||
         op == Op::alltoall || takes_counts(op);
}

}  // namespace

Collective with_size(Collective collective, Bytes bytes, int ranks) {
  const Op op = collective.op;
  collective.count = bytes / size_of(collective.type) / (splits_into_shares(op) ? ranks : 1);
  if (takes_counts(op)) {
    const std::size_t rows = op == Op::alltoallv || op == Op::alltoallvc ? ranks : 1;
    collective.counts.assign(rows * ranks, collective.count);
  }
  return collective;
}

double bus_factor(Op op, int ranks) {
  const double remote = (ranks - 1.0) / ranks;
  if (op == Op::allreduce) return 2 * remote;
  return splits_into_shares(op) ? remote : 1;
}

}  // namespace plait
