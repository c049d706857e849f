#include "core/topology/load.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>

#include "core/base/log.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/driver_topology.hpp"
#include "core/topology/file_kind.hpp"
#include "core/topology/hostfile.hpp"
#include "core/topology/network/inventory.hpp"
#include "core/topology/nic_speeds.hpp"
#include "core/topology/npu_listing.hpp"
#include "core/topology/product_file.hpp"
#include "core/topology/rank_table.hpp"

namespace plait {
namespace {

Cluster read_servers(const text::Node& root, Product product) {
  const std::optional<text::Node> servers = root.find("servers");
  if (!servers) return root.blame([&] { return Cluster(product); });
  if (servers->kind() != text::Node::Kind::list) {
    const int count = servers->whole(1, most_ranks);
    return servers->blame([&] { return Cluster(product, count); });
  }

  const bool grows = traits_of(product.chip).layout.servers_grow_to_fit &&
                     !product.provenance.contains("npus_per_server");
  std::vector<int> npus;
  for (const text::Node& item : servers->items()) {
    npus.push_back(item.whole(1, largest_server));
    if (npus.back() <= product.npus_per_server) continue;
    if (!grows) {
      item.fail(
          fmt::format("a server of {} has {} NPUs, so it cannot use {}; change the product or "
                      "'npus_per_server'",
                      text::quote(product.name), product.npus_per_server, npus.back()));
    }
    product.npus_per_server = npus.back();
  }
  return servers->blame([&] { return Cluster(product, seats_in_order(product, npus)); });
}

// The two numbers that name a link or an uplink.
std::pair<int, int> read_pair(const text::Node& node, std::string_view rule) {
  const std::vector<text::Node> numbers = node.children();
  if (node.kind() != text::Node::Kind::list || numbers.size() != 2) node.fail(rule);
  return {numbers[0].whole(0, most_ranks), numbers[1].whole(0, std::numeric_limits<int>::max())};
}

Fault read_part(Fault::Part part, const text::Node& node) {
  Fault fault{part};
  if (part == Fault::Part::link) {
    std::tie(fault.rank, fault.peer) =
        read_pair(node, "a link names two ranks, as in 'link: [0, 1]'");
  } else if (part == Fault::Part::uplink) {
    std::tie(fault.number, fault.uplink) =
        read_pair(node, "name a leaf and one of its uplinks, as in 'uplink: [2, 0]'");
  } else {
    (fault.is_of_a_rank() ? fault.rank : fault.number) = node.whole(0, most_ranks);
  }
  return fault;
}

Fault read_fault(const text::Node& node) {
  using enum Fault::Part;
  constexpr std::array all_parts{link, nic, port, npu, server, uplink, spine};
  std::vector<std::string_view> keys{"bandwidth_factor", "down_at", "late_by", "compute_factor"};
  for (const Fault::Part part : all_parts) keys.push_back(name(part));
  node.allow_only(keys);
  Fault fault;
  int parts = 0;
  for (const Fault::Part part : all_parts) {
    if (const auto named = node.find(name(part))) {
      fault = read_part(part, *named);
      ++parts;
    }
  }
  if (parts != 1) {
    node.fail("a fault names one part: a link, nic, port, npu, server, uplink or spine");
  }
  if (node.children().size() == 1) {
    node.fail(fmt::format(
        "nothing happens to {}; add {} or down_at", describe(fault),
        fault.part == Fault::Part::npu ? "late_by, compute_factor" : "bandwidth_factor"));
  }
  if (const auto factor = node.find("bandwidth_factor"))
    fault.bandwidth_factor = factor->as(text::parse_number);
  if (const auto factor = node.find("compute_factor"))
    fault.compute_factor = factor->as(text::parse_number);
  if (const auto time = node.find("down_at")) fault.down_at = time->as(text::parse_duration);
  if (const auto time = node.find("late_by")) fault.late_by = time->as(text::parse_duration);
  return fault;
}

/// Applies the rules that depend on the number of servers.
void check_network(const text::Node& root, const Cluster& cluster) {
  const std::optional<text::Node> network = root.find("network");
  if (network) require_servers_of_nics(*network, cluster);
  if (const std::optional<std::string> lack = lack_of_ports(cluster.switch_fabric())) {
    (network ? network->find("switch_ports").value_or(*network) : root).fail(*lack);
  }
}

Cluster with_faults_of(const text::Node& root, const Cluster& cluster) {
  const std::optional<text::Node> list = root.find("faults");
  if (!list) return cluster;
  std::vector<Fault> faults;
  for (const text::Node& item : list->items()) {
    faults.push_back(read_fault(item));
    item.blame([&] { return cluster.with_faults({faults.back()}); });
  }
  return cluster.with_faults(std::move(faults));
}

/// A word means a file if it looks like a path or if such a file exists. A folder that happens to
/// have the name of a product does not hide the product.
bool names_a_file(const std::string& word) {
  std::error_code ignored;
  const auto status = std::filesystem::status(word, ignored);
  return looks_like_path(word) ||
         (std::filesystem::exists(status) && !std::filesystem::is_directory(status));
}

const Product& product_named(const std::string& word) {
  const std::vector<std::string_view> names = product_names();
  if (std::ranges::none_of(names, [&](auto known) { return text::same_name(known, word); })) {
    throw InputError(fmt::format("{} is neither a file nor a product; {}", text::quote(word),
                                 text::suggest(word, names)));
  }
  return builtin_product(word);
}

void warn_of_ineffective_keys(const Network& network, const text::Node& root,
                              std::string_view file) {
  const auto warn = [&](std::string_view cause) {
    log::warn("{}", text::located(file, root.find("network").value_or(root).line(), cause));
  };
  const bool hashed = network.routing == Routing::ecmp;
  if (network.wiring == Wiring::leaf && network.servers_per_leaf == 0) {
    if (network.oversubscription > 1 || (hashed && network.planes == 1)) {
      warn(
          "all servers share one switch, so there are no uplinks to oversubscribe or hash; add "
          "'servers_per_leaf' or 'wiring: rail'");
    } else if (network.hop_latency > 0) {
      warn("all servers share one switch, so no path has a further hop; add 'servers_per_leaf'");
    }
  }
  const std::optional<text::Node> keys = root.find("network");
  if (keys && keys->find("efficiency") && !keys->find("nominal_bandwidth") && !keys->find("nics")) {
    warn("'efficiency' applies only to a nominal rate; add 'nominal_bandwidth'");
  }
  if (network.queue_pairs > 1 && !hashed) {
    warn("balanced routing spreads even one queue pair over all paths; add 'routing: ecmp'");
  }
}

/// `seat` puts the ranks of a file on a product's servers. If the product is given as a file, that
/// file supplies everything else, including faults.
template <class SeatRanks>
Cluster seated_on(std::string_view named_product, const SeatRanks& seat) {
  const std::string word(named_product);
  if (!names_a_file(word)) return seat(product_named(word));
  const auto document = text::Document::from_yaml(text::read_file(word, text::largest_yaml), word);
  const Product product = read_product(document.root(), word);
  warn_of_ineffective_keys(product.network, document.root(), word);
  const Cluster cluster = seat(product);
  check_network(document.root(), cluster);
  return with_faults_of(document.root(), cluster);
}

/// For the files that only the driver of a chip with rank lists writes.
Product product_with_rank_lists(const Product& usual) {
  const auto has_them = [](const Product& product) {
    return traits_of(product.chip).layout.rank_table == RankTableFormat::rank_list;
  };
  if (has_them(usual)) return usual;
  for (const std::string_view name : product_names()) {
    if (has_them(builtin_product(name))) return builtin_product(name);
  }
  return usual;
}

Cluster with_its_own_product(Cluster cluster, std::string_view named_product) {
  if (!named_product.empty() && !text::same_name(named_product, cluster.product().name)) {
    log::warn("--product is for rank tables, and is ignored: this topology is of {}",
              text::quote(cluster.product().name));
  }
  return cluster;
}

}  // namespace

Cluster parse_cluster(std::string_view yaml, std::string_view name_in_errors) {
  const auto document =
      text::Document::from_yaml(text::decode(std::string(yaml), name_in_errors), name_in_errors);
  const text::Node root = document.root();
  const Cluster cluster = read_servers(root, read_product(root, name_in_errors));
  check_network(root, cluster);
  warn_of_ineffective_keys(cluster.product().network, root, name_in_errors);
  return with_faults_of(root, cluster);
}

Cluster parse_cluster_file(std::string bytes, const std::string& path,
                           std::string_view named_product, std::string_view usual_product) {
  const auto named_or = [&](const auto& usual, const auto& seat) {
    return named_product.empty() ? seat(usual(builtin_product(usual_product)))
                                 : seated_on(named_product, seat);
  };
  switch (kind_of_file(bytes, path)) {
    case FileKind::topology: break;
    case FileKind::rank_table: {
      const RankTable table = parse_rank_table(std::move(bytes), path, Strictness::lenient);
      return named_or(
          [&](const Product& usual) {
            return table.is_root_info ? product_with_rank_lists(usual) : usual;
          },
          [&](const Product& product) { return cluster_of(table, product, Strictness::lenient); });
    }
    case FileKind::driver_topology:
      return named_or(product_with_rank_lists, [&](const Product& product) {
        return parse_driver_topology(text::decode(std::move(bytes), path), path, product);
      });
    case FileKind::hostfile:
      return named_or(std::identity(), [&](const Product& product) {
        return parse_hostfile(text::decode(std::move(bytes), path), path, product);
      });
    case FileKind::npu_listing: {
      const NpuListing listing = parse_npu_listing(text::decode(std::move(bytes), path), path);
      return named_or([&](const Product& usual) { return product_wired_as(listing, usual); },
                      [&](const Product& product) { return cluster_of(listing, product); });
    }
  }
  return with_its_own_product(parse_cluster(bytes, path), named_product);
}

Cluster load_cluster(const std::string& file_or_product, std::string_view named_product,
                     std::string_view usual_product) {
  const std::string& path = file_or_product;
  if (!names_a_file(path)) {
    return with_its_own_product(Cluster(product_named(file_or_product)), named_product);
  }
  const std::string lower_path = text::lower(path);
  const bool yaml = lower_path.ends_with(".yaml") || lower_path.ends_with(".yml");
  return parse_cluster_file(text::read_bytes(path, yaml ? text::largest_yaml : text::largest_file),
                            path, named_product, usual_product);
}

}  // namespace plait
