#include "calibrate/profile_rows.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/text/file.hpp"
#include "replay/workload.hpp"

namespace plait::calibrate {
namespace {

using replay::profile::MeasuredCall;
using replay::profile::Profile;

/// A profile has only the device's time. In shorter calls the host's launch, which a prediction
/// includes, is a large part.
constexpr Bytes smallest_profiled_call = 4 * MiB;

bool is_measurement(const Profile& profile, int index) {
  const MeasuredCall& call = profile.calls[index];
  const bool is_sized =
      call.basis >= replay::profile::SizeBasis::transfers ||
      (call.op() == Op::allreduce && call.basis != replay::profile::SizeBasis::unknown);
  // With a wait for an unprofiled rank, the own time is only an estimate.
  return is_sized && call.bytes >= smallest_profiled_call && call.own > 0 &&
         call.absent_wait == 0 && !is_point_to_point(call.op()) && !takes_counts(call.op()) &&
         profile.is_blocking(index);
}

/// For each server that has some of the ranks, their devices.
std::vector<std::vector<int>> devices_by_server(const Cluster& cluster,
                                                const std::vector<Rank>& ranks) {
  std::map<int, std::vector<int>> servers;
  for (const Rank rank : ranks)
    servers[cluster.place(rank).server].push_back(cluster.place(rank).device);
  std::vector<std::vector<int>> devices;
  devices.reserve(servers.size());
  for (auto& [server, own] : servers) devices.push_back(std::move(own));
  return devices;
}

std::shared_ptr<const RunSettings> settings_of(const Profile& profile,
                                               const std::vector<std::vector<int>>& devices) {
  RunSettings settings;
  for (const std::vector<int>& own : devices)
    settings.ranks_by_server.push_back(static_cast<int>(own.size()));
  if (std::ranges::count(devices, devices.front()) == std::ssize(devices))
    settings.devices = devices.front();
  settings.hccl_algo = profile.variable("HCCL_ALGO");
  settings.expansion_mode = profile.variable("HCCL_OP_EXPANSION_MODE");
  return std::make_shared<const RunSettings>(std::move(settings));
}

}  // namespace

std::vector<Measurement> measurements_of(const Profile& profile, const Cluster& cluster,
                                         std::optional<Engine> engine) {
  replay::Workload(profile.ranks, profile.path).require_fits(cluster.ranks());
  using Kind =
      std::tuple<Op, DataType, Bytes, std::optional<Engine>, std::vector<std::vector<int>>>;
  std::map<Kind, std::vector<const MeasuredCall*>> kinds;
  for (int index = 0; index < std::ssize(profile.calls); ++index) {
    if (!is_measurement(profile, index)) continue;
    const MeasuredCall& call = profile.calls[index];
    kinds[{call.op(), call.collective.type, call.bytes,
           call.name().engine ? call.name().engine : engine,
           devices_by_server(cluster, profile.group_of(call).members)}]
        .push_back(&call);
  }
  std::vector<Measurement> rows;
  for (const auto& [kind, calls] : kinds) {
    const auto& [op, type, bytes, own_engine, devices] = kind;
    std::vector<double> times;
    times.reserve(calls.size());
    for (const MeasuredCall* const call : calls) times.push_back(call->own);
    // Where some members were not profiled, a short wait for them cannot be seen.
    const bool are_whole = profile.is_whole(*calls.front());
    rows.push_back(
        {.op = op,
         .ranks = profile.group_of(*calls.front()).size(),
         .servers = static_cast<int>(devices.size()),
         .type = type,
         .bytes = bytes,
         .time = are_whole ? replay::profile::lower_median(times) : std::ranges::min(times),
         .engine = own_engine,
         // As in calls back to back, the launch is not part of the time.
         .iterations = hccl_test_iterations,
         .file = profile.path,
         .settings = settings_of(profile, devices)});
  }
  if (rows.empty()) {
    text::fail_at(profile.path, 0,
                  "it has no collective of 4 MiB or more that ran by itself and whose own time is "
                  "known; profile all ranks, or measure what --suggest prints");
  }
  return rows;
}

}  // namespace plait::calibrate
