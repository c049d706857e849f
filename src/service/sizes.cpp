#include "service/sizes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/enums.hpp"
#include "core/text/file.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

/// A file of counts has room for a square table of about this many rows.
constexpr std::size_t most_senders = 4096;

constexpr bool splits_into_shares(Op op) {
  return op == Op::allgather || op == Op::reduce_scatter || op == Op::scatter ||
         op == Op::alltoall || takes_counts(op);
}

std::vector<Count> counts_for_ranks(const text::Counts& counts, std::string_view source, Op op,
                                    std::size_t ranks) {
  const bool takes_list = op == Op::allgatherv || op == Op::reduce_scatterv;
  if (!takes_list && ranks > most_senders) {
    text::fail_at(
        source, 0,
        fmt::format("{} takes counts for at most {} ranks, not {}", name(op), most_senders, ranks));
  }
  const bool is_list = counts.values.size() == ranks && std::min(counts.rows, counts.columns) == 1;
  if (takes_list ? is_list : counts.rows == ranks && counts.columns == ranks) return counts.values;
  if (!is_list || counts.rows != 1) {
    text::fail_at(source, 0,
                  fmt::format("{} on {} ranks takes one row of {} counts{}, but this has {} by {}",
                              name(op), ranks, ranks, takes_list ? "" : " or a row for each sender",
                              counts.rows, counts.columns));
  }
  std::vector<Count> matrix;
  for (std::size_t sender = 0; sender < ranks; ++sender) {
    matrix.insert(matrix.end(), counts.values.begin(), counts.values.end());
  }
  return matrix;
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

Collective with_counts(Collective collective, const text::Counts& counts, std::string_view source,
                       int ranks) {
  std::vector<Count> values = counts_for_ranks(counts, source, collective.op, ranks);
  if (collective.op != Op::batch_sendrecv) {
    collective.counts = std::move(values);
    return collective;
  }
  auto count = values.begin();
  for (Rank from = 0; from < ranks; ++from) {
    for (Rank to = 0; to < ranks; ++to, ++count) {
      if (*count > 0) collective.messages.push_back({from, to, *count});
    }
  }
  return collective;
}

Collective with_counts_from(Collective collective, const std::string& path, int ranks) {
  return with_counts(std::move(collective), text::read_counts(path), path, ranks);
}

Calls calls_of(const Collective& collective, int ranks) {
  if (reduces(collective.op) && !is_reducible(collective.type)) {
    throw InputError(
        fmt::format("no Ascend product reduces {}; it can only be moved", name(collective.type)));
  }
  return {collective, ranks};
}

double bus_factor(Op op, int ranks) {
  const double remote = (ranks - 1.0) / ranks;
  if (op == Op::allreduce) return 2 * remote;
  return splits_into_shares(op) ? remote : 1;
}

}  // namespace plait
