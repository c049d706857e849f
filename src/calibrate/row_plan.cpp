#include "calibrate/row_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "core/base/arithmetic.hpp"
#include "core/base/log.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"
#include "service/predictor.hpp"
#include "service/sizes.hpp"

namespace plait::calibrate {
namespace {

bool holds(const std::vector<int>& available, const std::vector<int>& wanted) {
  return !wanted.empty() && wanted.size() <= available.size() &&
         std::equal(wanted.begin(), wanted.end(), available.begin(), std::less_equal{});
}

// Gives each server in turn as many ranks as it has, up to `most`. Empty if they do not all fit.
std::vector<int> fill_servers(const std::vector<int>& available, int ranks, int most) {
  std::vector<int> filled;
  for (const int count : available) {
    if (ranks == 0) break;
    filled.push_back(std::min({count, most, ranks}));
    ranks -= filled.back();
  }
  return ranks == 0 ? filled : std::vector<int>{};
}

std::vector<int> divide_ranks(const Cluster& cluster, const Measurement& row,
                              const RunSettings& settings) {
  const std::vector<int> available = ranks_by_server(cluster);
  if (const std::vector<int>& listed = settings.ranks_by_server; !listed.empty()) {
    if (holds(available, listed)) return listed;
    throw InputError(fmt::format("its hosts need a topology with 'servers: [{}]' or larger",
                                 fmt::join(listed, ", ")));
  }
  const int most = settings.most_per_server;
  const int servers = row.servers > 0
                          ? row.servers
                          : static_cast<int>(divide_up(
                                row.ranks, most > 0 ? most : cluster.product().npus_per_server));
  const bool is_even = row.ranks % servers == 0 && (row.servers > 0 || most == 0);
  if (std::vector<int> even(servers, row.ranks / servers); is_even && holds(available, even)) {
    return even;
  }
  // The ranks are uneven, so the topology says how they divide. hccl_test has only one -p for all
  // servers, and users give the larger or the smaller number.
  for (const int limit : {most > 0 ? most : row.ranks, row.ranks}) {
    std::vector<int> filled = fill_servers(available, row.ranks, limit);
    if (filled.empty() || (row.servers > 0 && std::ssize(filled) != row.servers)) continue;
    const bool uses_whole_servers = std::equal(filled.begin(), filled.end(), available.begin());
    if (uses_whole_servers || (!is_even && (most == 0 || limit == most))) return filled;
  }
  throw InputError(fmt::format("it needs a topology with 'servers: {}' of at least {} NPUs each",
                               servers, divide_up(row.ranks, servers)));
}

std::vector<Rank> members_for(const Cluster& cluster, const Measurement& row,
                              const RunSettings& settings) {
  const std::vector<int> wanted = divide_ranks(cluster, row, settings);
  std::vector<std::vector<Rank>> seated(wanted.size());
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    const int server = cluster.place(rank).server;
    if (server < std::ssize(seated)) seated[server].push_back(rank);
  }
  std::vector<Rank> members;
  for (std::size_t server = 0; server < wanted.size(); ++server) {
    std::vector<Rank>& ranks = seated[server];
    // A topology that has just the NPUs in use need not number them as the machine does.
    if (!settings.devices.empty() && std::ssize(ranks) > wanted[server]) {
      const auto used = std::span(settings.devices)
                            .first(std::min<std::size_t>(wanted[server], settings.devices.size()));
      std::erase_if(ranks, [&](Rank rank) {
        return std::ranges::count(used, cluster.place(rank).device) == 0;
      });
      if (std::ssize(ranks) < wanted[server]) {
        throw InputError(fmt::format("HCCL_TEST_USE_DEVS does not name {} NPUs of server {}",
                                     wanted[server], server));
      }
    }
    members.insert(members.end(), ranks.begin(), ranks.begin() + wanted[server]);
  }
  return members;
}

// The fit would give the speed of RoCE to the link that the topology has in its place.
void check_links(const Cluster& cluster, const std::vector<Rank>& members,
                 const RunSettings& settings) {
  for (const Rank rank : std::span(members).subspan(1)) {
    const Level level = cluster.level(members.front(), rank);
    if (settings.roce_between_servers && level == Level::pod) {
      throw InputError(
          "HCCL_INTER_HCCS_DISABLE put it on RoCE; say so in the topology, with "
          "'servers_per_pod: 1'");
    }
    if (settings.roce_within_servers && level == Level::pcie) {
      throw InputError(
          "HCCL_INTRA_ROCE_ENABLE put it on RoCE; say so in the topology, with "
          "'pcie: {bandwidth: none}'");
    }
  }
}

}  // namespace

std::vector<int> ranks_by_server(const Cluster& cluster) {
  std::vector<int> ranks(cluster.servers());
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) ++ranks[cluster.place(rank).server];
  return ranks;
}

Plan plan_for(const Cluster& cluster, const Measurement& row) try {
  const RunSettings usual;
  const RunSettings& run = row.settings ? *row.settings : usual;
  Settings settings{.algorithm = "stock",
                    .ranks = members_for(cluster, row, run),
                    .engine = row.engine,
                    .iterations = row.iterations,
                    .buffer_size = run.buffer_size,
                    .determinism = run.determinism,
                    .hccl_algo = run.hccl_algo,
                    .expansion_mode = run.expansion_mode};
  check_links(cluster, settings.ranks, run);
  const Collective collective =
      with_size({.op = row.op, .type = row.type, .reduction = run.reduction, .root = run.root},
                row.bytes, row.ranks);
  Plan plan = Predictor(cluster, settings).plan({collective}, "stock");
  if (plan.groups.front().calls.bytes() == 0)
    throw InputError("that is less than an element for each rank");
  if (plan.groups.front().beyond_stock && run.expansion_mode == "AIV") {
    // `stock` may have no rule for when this chip uses its vector cores, and yet can time them.
    settings.engine = Engine::aiv;
    Plan on_cores = Predictor(cluster, settings).plan({collective}, "stock");
    if (on_cores.groups.front().team.engine() == Engine::aiv) return on_cores;
  }
  return plan;
} catch (const InputError& error) {
  text::fail_at(row.file, 0,
                fmt::format("{} of {} on {} ranks: {}", name(row.op), text::format_size(row.bytes),
                            row.ranks, error.what()));
}

void drop_unmodelled_modes(const Cluster& cluster, std::vector<Measurement>& rows) {
  std::map<std::pair<std::string, std::string>, int> dropped;
  std::erase_if(rows, [&](const Measurement& row) {
    if (!row.settings || row.settings->expansion_mode.empty()) return false;
    if (!plan_for(cluster, row).groups.front().beyond_stock) return false;
    ++dropped[{row.file, row.settings->expansion_mode}];
    return true;
  });
  for (const auto& [source, count] : dropped) {
    const std::string cause =
        fmt::format("Plait has no model of {} of its rows in the expansion mode {}", count,
                    text::quote(source.second));
    if (rows.empty()) {
      text::fail_at(source.first, 0, cause + "; time the runs of 'plait calibrate --suggest'");
    }
    log::warn("{}", text::located(source.first, 0, cause + ", so they are skipped"));
  }
}

}  // namespace plait::calibrate
