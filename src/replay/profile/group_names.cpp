// Says what each group is for: by the framework's word if there is one, and else by its calls.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "replay/profile/inference.hpp"

namespace plait::replay::profile {
namespace {

/// Smaller calls carry losses, norms and flags, whatever their group is for.
constexpr Bytes smallest_payload = 256 * KiB;

struct Payloads {
  bool has_messages = false;
  bool has_alltoall = false;
  bool has_reduction = false;
  int calls = 0;
  double bytes = 0;
  std::set<Bytes> sizes;
};

Parallelism kind_of_role(const std::string& role) {
  // Megatron's groups that span several kinds, such as "tp_dp_cp", carry only statistics.
  if (role == "exp" || role == "tp_exp" || role == "tp_ep") return Parallelism::expert;
  if (role.starts_with("tp_") || role.starts_with("tp-")) return Parallelism::other;
  return role.starts_with("ep_dp") ? Parallelism::data : parallelism_named(role);
}

/// Tensor parallelism repeats a few sizes for each layer, among neighbours. Gradients come in
/// buckets of many sizes, or in a few large ones.
Parallelism kind_of_calls(const Group& group, const Payloads& payloads, int ranks_per_server) {
  if (payloads.has_messages) return Parallelism::pipeline;
  if (payloads.has_alltoall) return Parallelism::expert;
  if (!payloads.has_reduction) return Parallelism::other;
  const auto [first, last] = std::ranges::minmax(group.members);
  const bool are_neighbours = last - first < std::min(group.size(), ranks_per_server);
  const bool repeats = payloads.calls >= 8 && 4 * std::ssize(payloads.sizes) <= payloads.calls;
  return are_neighbours && repeats ? Parallelism::tensor : Parallelism::data;
}

}  // namespace

void name_groups(const ProfileOptions& options, Profile& profile) {
  std::vector<Payloads> payloads(profile.groups.size());
  std::set<std::vector<Rank>> pipelines;
  for (const MeasuredCall& call : profile.calls) {
    Payloads& sum = payloads[call.group];
    sum.has_messages |= is_point_to_point(call.op());
    if (sum.has_messages) pipelines.insert(profile.group_of(call).members);
    if (call.bytes < smallest_payload) continue;
    sum.has_alltoall |= matrix_operator(call.op()) == Op::alltoall;
    sum.has_reduction |= reduces(call.op());
    ++sum.calls;
    sum.bytes += static_cast<double>(call.bytes);
    sum.sizes.insert(call.bytes);
  }
  // A rank has one data-parallel group: the one that is stated, or else the busiest.
  std::vector<std::size_t> order(profile.groups.size());
  std::iota(order.begin(), order.end(), 0);
  const auto has_role = [&](std::size_t index) {
    return !profile.groups[index].name.empty() && profile.groups[index].name != "default_group";
  };
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) {
    return std::pair(has_role(index), payloads[index].bytes);
  });
  std::set<Rank> replicated;
  bool guessed = false;
  for (const std::size_t index : order) {
    Group& group = profile.groups[index];
    if (has_role(index)) {
      group.kind = kind_of_role(group.name);
    } else {
      group.kind = kind_of_calls(group, payloads[index], options.ranks_per_server);
      if (group.kind == Parallelism::data &&
          (replicated.contains(group.members.front()) || pipelines.contains(group.members))) {
        group.kind = Parallelism::other;
      }
      guessed |= group.kind != Parallelism::other;
    }
    if (group.kind == Parallelism::data && payloads[index].calls > 0) {
      replicated.insert(group.members.begin(), group.members.end());
    }
    if (group.kind != Parallelism::other) {
      group.name = name(group.kind);
    } else if (group.name == "default_group" ||
               (group.name.empty() && group.size() == profile.ranks)) {
      group.name = "world";
    } else if (group.name.empty()) {
      group.name = fmt::format("group_{:03}", group.id % short_ids);
    }
  }
  if (guessed) {
    profile.notes.emplace_back(
        "The profile does not say what every group is for, so groups are named by their calls.");
  }
}

}  // namespace plait::replay::profile
