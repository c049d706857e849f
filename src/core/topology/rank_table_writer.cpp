#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/topology/rank_table.hpp"

namespace plait {
namespace {

/// From 10.0.0.1 upwards. Nothing ever connects to it.
std::string made_up_address(Rank rank) {
  return fmt::format("10.{}.{}.{}", rank / 250 / 256, rank / 250 % 256, rank % 250 + 1);
}

using TableJson = nlohmann::ordered_json;

std::string server_id(int server) { return fmt::format("server-{}", server); }

/// Version 1.0, or 1.2 for a product with super-pods. Both write their numbers as strings.
TableJson server_list_table(const Cluster& cluster) {
  const bool super_pods = static_cast<bool>(cluster.product().pod);
  TableJson servers;
  for (int server = 0; server < cluster.servers(); ++server) {
    servers.push_back({{"server_id", server_id(server)}, {"device", TableJson::array()}});
  }
  TableJson pods;
  for (int pod = 0; pod < cluster.pods(); ++pod) {
    pods.push_back({{"super_pod_id", std::to_string(pod)}, {"server_list", TableJson::array()}});
  }
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    const Place& place = cluster.place(rank);
    TableJson& devices = servers[place.server]["device"];
    if (devices.empty()) {
      pods[place.pod]["server_list"].push_back({{"server_id", server_id(place.server)}});
    }
    devices.push_back({{"rank_id", std::to_string(rank)},
                       {"device_id", std::to_string(place.device)},
                       {"device_ip", made_up_address(rank)}});
    if (super_pods) devices.back()["super_device_id"] = std::to_string(rank);
  }

  TableJson table{{"version", super_pods ? "1.2" : "1.0"},
                  {"status", "completed"},
                  {"server_count", std::to_string(cluster.servers())},
                  {"server_list", std::move(servers)}};
  if (super_pods) table["super_pod_list"] = std::move(pods);
  return table;
}

/// Version 2.0, in which each rank lists the server, super-pod and cluster that it belongs to.
TableJson rank_list_table(const Cluster& cluster) {
  TableJson ranks;
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    const Place& place = cluster.place(rank);
    TableJson levels;
    const auto add_level = [&](const std::string& instance, const char* type) {
      const TableJson address{{"addr_type", "IPV4"},
                              {"addr", made_up_address(rank)},
                              {"ports", TableJson::array({fmt::format("0/{}", levels.size())})}};
      levels.push_back({{"net_layer", levels.size()},
                        {"net_instance_id", instance},
                        {"net_type", type},
                        {"rank_addr_list", TableJson::array({address})}});
    };
    add_level(server_id(place.server), "TOPO_FILE_DESC");
    if (cluster.servers() > 1) add_level(fmt::format("pod-{}", place.pod), "CLOS");
    if (cluster.pods() > 1) add_level("cluster", "CLOS");
    ranks.push_back({{"rank_id", rank},
                     {"local_id", place.device},
                     {"device_id", place.device},
                     {"level_list", std::move(levels)}});
  }
  return {{"version", "2.0"},
          {"status", "completed"},
          {"rank_count", cluster.ranks()},
          {"rank_list", std::move(ranks)}};
}

}  // namespace

std::string write_rank_table(const Cluster& cluster) {
  const bool version_2 =
      traits_of(cluster.product().chip).layout.rank_table == RankTableFormat::rank_list;
  return (version_2 ? rank_list_table(cluster) : server_list_table(cluster)).dump(1) + '\n';
}

}  // namespace plait
