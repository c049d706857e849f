// Finds the size of each collective: from its arguments if a file has them, and else from the bytes
// that its members moved.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "replay/profile/inference.hpp"
#include "service/sizes.hpp"

namespace plait::replay::profile {
namespace {

/// An estimate is rounded to this, so that it is not mistaken for an unaligned size.
constexpr Bytes usual_alignment = 512;
/// A table of counts for more ranks is too large to keep for each call.
constexpr int most_ranks_with_counts = 128;

bool is_split(Op op) {
  return op != Op::allreduce && op != Op::broadcast && op != Op::reduce && op != Op::barrier;
}

void set_size(MeasuredCall& call, int ranks, Bytes bytes, DataType type, SizeBasis basis) {
  Op op = call.op();
  if (matrix_operator(op) == Op::alltoall && ranks > most_ranks_with_counts) op = Op::alltoall;
  call.collective = with_size({.op = op, .type = type}, bytes, ranks);
  call.bytes = bytes;
  call.basis = basis;
}

/// The arguments are those of one rank, so they describe only calls in which all ranks do the same.
bool use_arguments(MeasuredCall& call, int ranks) {
  for (const Part& part : call.parts) {
    const std::optional<DataType> type = part.record.type;
    if (!type || takes_counts(call.op())) continue;
    const Bytes bytes = part.record.count * size_of(*type) * (is_split(call.op()) ? ranks : 1);
    set_size(call, ranks, bytes, *type, SizeBasis::stated);
    return true;
  }
  return false;
}

/// The profiler of 2023 leaves out the transfers within a server that reduce.
bool omits_reductions(const Profile& profile) {
  return std::ranges::all_of(profile.calls, [](const MeasuredCall& call) {
    const auto is_empty = [](const Part& part) { return part.record.sdma.bytes == 0; };
    return call.name().is_old_style &&
           (call.op() != Op::reduce_scatter || std::ranges::all_of(call.parts, is_empty));
  });
}

/// Whatever the algorithm, if it wastes no bandwidth, each of n ranks moves n - 1 shares, and in an
/// AllReduce twice as many. Returns one share, or for an operator without shares the whole buffer.
double unit_from_transfers(const MeasuredCall& call, int ranks, bool reductions_omitted) {
  const Op op = call.op();
  std::vector<double> moved;
  double sum = 0;
  double largest_transfer = 0;
  for (const Part& part : call.parts) {
    const CallRecord& record = part.record;
    const double bytes =
        record.bytes() + (op == Op::allreduce && reductions_omitted ? record.sdma.bytes : 0);
    if (bytes > 0) moved.push_back(bytes);
    sum += bytes;
    largest_transfer = std::max({largest_transfer, record.sdma.largest, record.rdma.largest});
  }
  if (moved.empty()) return 0;
  const double mean = sum / static_cast<double>(call.parts.size());
  if (op == Op::allreduce) return std::max(largest_transfer, mean * ranks / (2.0 * (ranks - 1)));
  // Each rank but the root receives the buffer, or its share, once.
  if (has_root(op)) return lower_median(moved);
  // With uneven counts, the busiest rank decides the time.
  return (takes_counts(op) ? std::ranges::max(moved) : mean) / (ranks - 1);
}

void use_transfers(MeasuredCall& call, const Profile& profile, bool reductions_omitted) {
  const int ranks = profile.group_of(call).size();
  const double unit = unit_from_transfers(call, ranks, reductions_omitted);
  if (unit < 1 || unit > 1e12) return;
  const Op op = call.op();
  auto bytes = static_cast<Bytes>(std::llround(unit));
  const bool is_exact = std::abs(unit - static_cast<double>(bytes)) < 0.01 && !takes_counts(op) &&
                        !has_root(op) && (is_split(op) || profile.is_whole(call));
  if (!is_exact && bytes > 16 * usual_alignment) {
    // Calls whose counts vary are simulated once for each size, so close sizes are made equal.
    const Bytes step = takes_counts(op) ? std::bit_floor(bytes) / 64 : 0;
    const Bytes multiple = std::max(step, usual_alignment * (is_split(op) ? 1 : ranks));
    bytes = std::max(multiple, round_down(bytes + multiple / 2, multiple));
  }
  if (!is_exact) bytes = round_up(bytes, 4);
  set_size(call, ranks, bytes * (is_split(op) ? ranks : 1), assumed_type(bytes),
           is_exact ? SizeBasis::transfers : SizeBasis::estimated);
}

/// A ReduceScatter mostly undoes the latest AllGather of its group, or is undone by the first.
int use_allgathers(Profile& profile) {
  std::map<int, const MeasuredCall*> allgathers;
  const auto is_allgather = [](const MeasuredCall& call) {
    return call.op() == Op::allgather && call.basis != SizeBasis::unknown;
  };
  for (const MeasuredCall& call : profile.calls) {
    if (is_allgather(call)) allgathers.try_emplace(call.group, &call);
  }
  int borrowed = 0;
  for (MeasuredCall& call : profile.calls) {
    if (is_allgather(call)) allgathers[call.group] = &call;
    const auto known = allgathers.find(call.group);
    if (call.op() != Op::reduce_scatter || call.basis != SizeBasis::unknown ||
        known == allgathers.end()) {
      continue;
    }
    set_size(call, profile.group_of(call).size(), known->second->bytes,
             known->second->collective.type, SizeBasis::estimated);
    ++borrowed;
  }
  return borrowed;
}

}  // namespace

DataType assumed_type(Bytes bytes) {
  if (bytes % 4 == 0) return DataType::fp32;
  return bytes % 2 == 0 ? DataType::fp16 : DataType::int8;
}

void find_sizes(Profile& profile) {
  const bool reductions_omitted = omits_reductions(profile);
  int derived = 0;
  int uneven = 0;
  for (MeasuredCall& call : profile.calls) {
    const int ranks = profile.group_of(call).size();
    if (is_point_to_point(call.op())) continue;
    if (call.op() == Op::barrier) {
      set_size(call, ranks, 0, DataType::fp32, SizeBasis::stated);
    } else if (!use_arguments(call, ranks)) {
      use_transfers(call, profile, reductions_omitted);
      derived += call.basis != SizeBasis::unknown ? 1 : 0;
      uneven += call.basis != SizeBasis::unknown && takes_counts(call.op()) ? 1 : 0;
    }
  }
  if (derived > 0) {
    profile.notes.push_back(
        fmt::format("The sizes of {} of {} calls are worked out from the bytes that they moved, "
                    "and their types "
                    "are assumed. trace_view.json and the profiler's database state both.",
                    derived, profile.calls.size()));
  }
  if (uneven > 0) {
    profile.notes.emplace_back(
        "The profiler does not save the counts of calls such as alltoallv. They are taken to be "
        "equal, and as large as those of the busiest rank.");
  }
  if (reductions_omitted && use_allgathers(profile) > 0) {
    profile.notes.emplace_back(
        "This profiler shows no transfers for a reduce_scatter, so each is taken to be as large as "
        "the allgather before it.");
  }
  if (const auto unknown =
          std::ranges::count(profile.calls, SizeBasis::unknown, &MeasuredCall::basis)) {
    profile.notes.push_back(fmt::format(
        "No profiled rank shows the size of {} of {} calls. Their times are kept as measured.",
        unknown, profile.calls.size()));
  }
}

}  // namespace plait::replay::profile
