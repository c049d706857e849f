#include "core/topology/nic_speeds.hpp"

#include <fmt/core.h>

#include <optional>

#include "core/text/units.hpp"
#include "core/text/words.hpp"

namespace plait {
namespace {

BytesPerSecond read_rate(const text::Node& node) {
  const BytesPerSecond rate = node.as(text::parse_bandwidth);
  if (rate < 1 || rate > 1e21) node.fail("a bandwidth must be from 1 B/s to 1e12 GB/s");
  return rate;
}

// The NIC that a map describes by its nominal rate, if it does.
std::optional<LinkModel> nominal_nic(const text::Node& map, const Network& network) {
  const std::optional<text::Node> nominal = map.find("nominal_bandwidth");
  if (!nominal) return std::nullopt;
  for (const std::string_view key : {"bandwidth", "peak"}) {
    if (!map.find(key)) continue;
    nominal->fail(fmt::format(
        "'nominal_bandwidth' sets both the line rate and the achieved rate, so remove it or '{}'",
        key));
  }
  const BytesPerSecond line_rate = read_rate(*nominal);
  return LinkModel{line_rate * network.efficiency, network.nic.latency, line_rate};
}

// From "4-7, 9", or from a list of such numbers and ranges.
std::vector<int> servers_named(const text::Node& entry) {
  const text::Node named = entry.require("servers");
  std::vector<int> servers;
  for (const text::Node& item :
       named.kind() == text::Node::Kind::list ? named.items() : std::vector{named}) {
    for (const std::string_view range : text::split(item.scalar(), ',')) {
      const std::vector<std::string_view> ends = text::split(range, '-');
      const auto refuse = [&] {
        item.fail(fmt::format("{} does not name servers; write numbers and ranges, as \"4-7, 9\"",
                              text::quote(item.scalar())));
      };
      const auto number = [&](std::string_view word) {
        if (word.empty() || word.find_first_not_of("0123456789") != std::string_view::npos)
          refuse();
        return item.blame([&] { return static_cast<int>(text::parse_whole(word, 0, most_ranks)); });
      };
      const int last = number(ends.back());
      if (ends.size() > 2 || number(ends.front()) > last) refuse();
      if (std::ssize(servers) > most_ranks) item.fail("these ranges name some servers twice");
      for (int server = number(ends.front()); server <= last; ++server) servers.push_back(server);
    }
  }
  if (servers.empty()) named.fail("'servers' names no server");
  return servers;
}

}  // namespace

std::vector<std::string_view> nic_speed_keys() { return {"nominal_bandwidth", "nics"}; }

void read_nic_speeds(const text::Node& network, Product& product) {
  if (const std::optional<LinkModel> nic = nominal_nic(network, product.network)) {
    product.network.nic = *nic;
    Provenance& achieved = product.provenance["network.bandwidth"];
    achieved = product.provenance["network.efficiency"];
    achieved.is_override = true;
    product.provenance["network.peak"] = {.basis = "nominal", .source = "nominal_bandwidth"};
  }
  const std::optional<text::Node> list = network.find("nics");
  if (!list) return;
  product.network.other_nics.clear();
  for (const text::Node& entry : list->items()) {
    entry.allow_only({"servers", "bandwidth", "nominal_bandwidth", "peak"});
    std::optional<LinkModel> nic = nominal_nic(entry, product.network);
    if (!nic) nic = LinkModel{read_rate(entry.require("bandwidth"))};
    if (const auto peak = entry.find("peak")) nic->peak = read_rate(*peak);
    for (const int server : servers_named(entry)) {
      if (product.network.other_nics.emplace(server, *nic).second) continue;
      entry.fail(fmt::format("the NICs of server {} are given two speeds", server));
    }
  }
}

void require_servers_of_nics(const text::Node& network, const Cluster& cluster) {
  const std::optional<text::Node> list = network.find("nics");
  if (!list) return;
  for (const text::Node& entry : list->items()) {
    for (const int server : servers_named(entry)) {
      if (server < cluster.servers()) continue;
      entry.fail(fmt::format("there is no server {}: the servers are 0 to {}", server,
                             cluster.servers() - 1));
    }
  }
}

}  // namespace plait
