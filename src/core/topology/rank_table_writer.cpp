#include <fmt/core.h>
#include <fmt/format.h>

#include "core/topology/rank_table.hpp"

namespace plait {
namespace {

/// From 10.0.0.1 upwards. Nothing ever connects to it.
std::string made_up_address(Rank rank) {
  return fmt::format("10.{}.{}.{}", rank / 250 / 256, rank / 250 % 256, rank % 250 + 1);
}

std::string json_list(const std::vector<std::string>& items, int indent) {
  const std::string start = '\n' + std::string(indent, ' ');
  return fmt::format("[{}{}]", start, fmt::join(items, ',' + start));
}

std::string server_list_table(const Cluster& cluster) {
  const bool super_pods = static_cast<bool>(cluster.product().pod);
  std::vector<std::vector<std::string>> devices(cluster.servers());
  std::vector<std::vector<std::string>> members(cluster.pods());
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    const Place& place = cluster.place(rank);
    if (devices[place.server].empty()) {
      members[place.pod].push_back(fmt::format(R"({{"server_id": "server-{}"}})", place.server));
    }
    devices[place.server].push_back(
        fmt::format(R"({{"rank_id": "{}", "device_id": "{}", "device_ip": "{}"{}}})", rank,
                    place.device, made_up_address(rank),
                    super_pods ? fmt::format(R"(, "super_device_id": "{}")", rank) : ""));
  }

  std::vector<std::string> servers(devices.size());
  for (std::size_t s = 0; s < servers.size(); ++s) {
    servers[s] =
        fmt::format(R"({{"server_id": "server-{}", "device": {}}})", s, json_list(devices[s], 4));
  }
  std::vector<std::string> pods(members.size());
  for (std::size_t p = 0; p < pods.size(); ++p) {
    pods[p] =
        fmt::format(R"({{"super_pod_id": "{}", "server_list": {}}})", p, json_list(members[p], 4));
  }
  return fmt::format(
      R"({{"version": "{}", "status": "completed", "server_count": "{}", "server_list": {}{}}})",
      super_pods ? "1.2" : "1.0", servers.size(), json_list(servers, 2),
      super_pods ? ",\n \"super_pod_list\": " + json_list(pods, 2) : "");
}

std::string rank_list_table(const Cluster& cluster) {
  std::vector<std::string> ranks(cluster.ranks());
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    const Place& place = cluster.place(rank);
    std::vector<std::string> levels;
    const auto add_level = [&](const std::string& instance, std::string_view type) {
      levels.push_back(fmt::format(
          R"({{"net_layer": {0}, "net_instance_id": "{1}", "net_type": "{2}", )"
          R"("rank_addr_list": [{{"addr_type": "IPV4", "addr": "{3}", "ports": ["0/{0}"]}}]}})",
          levels.size(), instance, type, made_up_address(rank)));
    };
    add_level(fmt::format("server-{}", place.server), "TOPO_FILE_DESC");
    if (cluster.servers() > 1) add_level(fmt::format("pod-{}", place.pod), "CLOS");
    if (cluster.pods() > 1) add_level("cluster", "CLOS");
    ranks[rank] =
        fmt::format(R"({{"rank_id": {0}, "local_id": {1}, "device_id": {1}, "level_list": {2}}})",
                    rank, place.device, json_list(levels, 4));
  }
  return fmt::format(
      R"({{"version": "2.0", "status": "completed", "rank_count": {}, "rank_list": {}}})",
      ranks.size(), json_list(ranks, 2));
}

}  // namespace

std::string write_rank_table(const Cluster& cluster) {
  const bool version_2 = cluster.product().chip == Chip::ascend950;
  return (version_2 ? rank_list_table(cluster) : server_list_table(cluster)) + '\n';
}

}  // namespace plait
