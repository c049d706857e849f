// Every version of the rank table, read into one list of NPUs and checked as a whole.
#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_set>

#include "core/text/words.hpp"
#include "core/topology/rank_table_fields.hpp"

namespace plait {
namespace {

using Code = RankTableError::Code;
using text::Node;

constexpr int largest_id = std::numeric_limits<int>::max();

/// One NPU, as any version lists it.
struct Listing {
  int line = 0;
  Rank rank = 0;
  std::string_view server;
  int device = 0;
  std::optional<Node> address{};
  std::optional<Node> super_device{};
  std::string_view pod_name{};
  int local_id = 0;
};

/// AF_INET, AF_INET6, or 0 for what is no address.
int family_of(std::string_view address) {
  std::array<unsigned char, sizeof(in6_addr)> parsed{};
  for (const int family : {AF_INET, AF_INET6}) {
    if (inet_pton(family, std::string(address).c_str(), parsed.data()) == 1) return family;
  }
  return 0;
}

class RankTableReader {
 public:
  explicit RankTableReader(RankTableFields& fields) : fields_(fields) {}

  RankTable read(const Node& root) && {
    if (fields_.find(root, "edge_list") && !fields_.find(root, "rank_list")) {
      fields_.refuse(Code::not_found, root.line(),
                     "this is the driver's topology file, which lists no ranks; give the rank "
                     "table, and name its servers' product with --product");
    }
    if (const auto groups = fields_.find(root, "server_group_list");
        groups && !fields_.find(root, "server_list")) {
      read_server_groups(*groups);
      seat(root);
      return std::move(table_);
    }
    const std::optional<Node> version = fields_.find(root, "version");
    if (version) table_.version = fields_.string(*version);
    const bool old = !version && fields_.find(root, "group_list");
    if (!version && !old)
      fields_.object(Code::not_found, root.line(), "version",
                     "it needs a 'version', such as \"1.0\"");
    if (version && table_.version != "1.0" && table_.version != "1.2" && table_.version != "2.0") {
      fields_.object(Code::not_support, version->line(), "version",
                     fmt::format("version {} is unknown; write \"1.0\", \"1.2\" or \"2.0\"",
                                 text::quote(table_.version)));
    }

    const bool ranks = table_.version == "2.0" ||
                       (!table_.version.starts_with('1') && fields_.find(root, "rank_list"));
    const auto status = ranks ? fields_.find(root, "status") : fields_.expect(root, "status");
    if (status && fields_.string(*status) != "completed") {
      fields_.object(
          ranks ? Code::para : Code::timeout, status->line(), "status",
          fmt::format("its status is {}, not 'completed'", text::quote(status->scalar())));
    }
    if (ranks) {
      read_rank_list(root);
    } else if (old) {
      read_group_list(root);
    } else {
      read_server_list(root);
    }
    seat(root);
    if (ranks) {
      for (const Listing& listing : listings_) table_.local_ids.push_back(listing.local_id);
    } else {
      check_addresses();
    }
    return std::move(table_);
  }

 private:
  std::string_view server_id(const Node& map) {
    const Node node = fields_.require(map, "server_id");
    const std::string_view id = fields_.string(node);
    if (id.empty() || id.size() > 64)
      fields_.object(Code::para, node.line(), "server_id", "a server_id has 1 to 64 characters");
    return id;
  }

  void read_server_list(const Node& root) {
    const std::vector<Node> servers = fields_.list(fields_.require(root, "server_list"));
    fields_.check_count(fields_.find(root, "server_count"), servers.size());
    std::unordered_set<std::string_view> ids;
    for (const Node& server : servers) {
      const std::string_view id = server_id(server);
      if (!ids.insert(id).second) {
        fields_.refuse(
            Code::para, server.line(),
            fmt::format("server {} is listed twice; give each its own server_id", text::quote(id)));
      }
      const std::vector<Node> devices = fields_.list(fields_.require(server, "device"));
      if (devices.empty())
        fields_.object(Code::para, server.line(), "device", "this server lists no device");
      for (const Node& device : devices) {
        listings_.push_back(
            {device.line(), fields_.whole(fields_.require(device, "rank_id"), largest_id), id,
             fields_.whole(fields_.require(device, "device_id"), largest_id),
             fields_.find(device, "device_ip"), fields_.find(device, "super_device_id")});
      }
    }
    const std::optional<Node> pods = fields_.find(root, "super_pod_list");
    if (!pods || table_.version == "1.0") return;
    for (const Node& pod : fields_.list(*pods)) {
      const std::string_view pod_id = fields_.string(fields_.require(pod, "super_pod_id"));
      for (const Node& server : fields_.list(fields_.require(pod, "server_list"))) {
        const std::string_view id = server_id(server);
        if (!ids.contains(id) || !pod_of_server_.emplace(id, pod_id).second) {
          fields_.refuse(Code::para, server.line(),
                         fmt::format("server {} must be in server_list, and in one super-pod only",
                                     text::quote(id)));
        }
      }
    }
  }

  /// Each group numbers its ranks for itself, or not at all, so they are numbered anew.
  void read_server_groups(const Node& groups) {
    fields_.object(Code::not_found, groups.line(), "groups",
                   "it is a global rank table, as ModelArts and MindIE write, with a 'server_list' "
                   "for each of several groups. Plait numbers the ranks through one group after "
                   "another; choose a group with --ranks");
    for (const Node& group : fields_.list(groups)) {
      const auto first = std::ssize(listings_);
      std::map<std::string_view, std::string_view> hosts;
      for (const Node& server : fields_.list(fields_.require(group, "server_list"))) {
        // A group that only coordinates the others has no NPUs.
        const std::optional<Node> devices = fields_.find(server, "device");
        if (!devices || devices->kind() == Node::Kind::null) continue;
        const std::string_view host = host_of(server);
        if (const auto id = fields_.find(server, "server_id")) hosts[fields_.string(*id)] = host;
        for (const Node& device : fields_.list(*devices)) {
          const std::optional<Node> rank = fields_.find(device, "rank_id");
          listings_.push_back({device.line(), rank ? fields_.whole(*rank, largest_id) : largest_id,
                               host,
                               fields_.whole(fields_.require(device, "device_id"), largest_id)});
        }
      }
      std::ranges::stable_sort(listings_.begin() + first, listings_.end(), {}, &Listing::rank);
      read_pods_of_group(group, hosts);
    }
    for (Rank rank = 0; Listing & listing : listings_) listing.rank = rank++;
  }

  /// Groups may share a host, whose address or name is then the server_id in each. A server_id that
  /// is a mere number only counts within its group.
  std::string_view host_of(const Node& server) {
    const std::optional<Node> id = fields_.find(server, "server_id");
    const std::optional<Node> address = fields_.find(server, "server_ip");
    const bool names_host =
        id && fields_.string(*id).find_first_not_of("0123456789") != std::string_view::npos;
    return address && !names_host ? fields_.string(*address) : server_id(server);
  }

  void read_pods_of_group(const Node& group,
                          const std::map<std::string_view, std::string_view>& hosts) {
    const std::optional<Node> pods = fields_.find(group, "super_pod_list");
    if (!pods || pods->kind() == Node::Kind::null) return;
    for (const Node& pod : fields_.list(*pods)) {
      const std::string_view pod_id = fields_.string(fields_.require(pod, "super_pod_id"));
      for (const Node& server : fields_.list(fields_.require(pod, "server_list"))) {
        const auto host = hosts.find(server_id(server));
        if (host != hosts.end()) pod_of_server_.emplace(host->second, pod_id);
      }
    }
  }

  void read_group_list(const Node& root) {
    const bool ranked = fields_.find(root, "deploy_mode").has_value();
    if (const auto nic = ranked ? fields_.expect(root, "para_plane_nic_location") : std::nullopt;
        nic && fields_.string(*nic) != "device") {
      fields_.object(Code::para, nic->line(), "nic", "para_plane_nic_location must be \"device\"");
    }
    const std::vector<Node> groups = fields_.list(fields_.require(root, "group_list"));
    fields_.check_count(fields_.expect(root, "group_count"), groups.size());
    for (const Node& group : groups) {
      const std::size_t before = listings_.size();
      const std::vector<Node> instances = fields_.list(fields_.require(group, "instance_list"));
      fields_.check_count(fields_.expect(group, "instance_count"), instances.size());
      for (const Node& instance : instances) read_instance(instance, ranked);
      fields_.check_count(fields_.expect(group, ranked ? "device_num" : "device_count"),
                          listings_.size() - before);
    }
    if (ranked) return;
    std::ranges::sort(listings_, {},
                      [](const Listing& l) { return std::pair(l.server, l.device); });
    for (Rank rank = 0; Listing & listing : listings_) listing.rank = rank++;
  }

  void read_instance(const Node& instance, bool ranked) {
    Listing listing{.server = server_id(instance)};
    if (ranked) {
      listing.rank = fields_.whole(fields_.require(instance, "rank_id"), largest_id);
    } else if (const auto pod_name = fields_.expect(instance, "pod_name")) {
      listing.pod_name = fields_.string(*pod_name);
    }
    for (const Node& device : fields_.list(fields_.require(instance, "devices"))) {
      listing.line = device.line();
      listing.device = fields_.whole(fields_.require(device, "device_id"), largest_id);
      listing.address = fields_.find(device, "device_ip");
      listings_.push_back(listing);
    }
  }

  /// A layer-0 instance is a server, and a layer-1 instance a super-pod.
  void read_rank_list(const Node& root) {
    fields_.expect_numbers();
    const std::vector<Node> ranks = fields_.list(fields_.require(root, "rank_list"));
    fields_.check_count(fields_.expect(root, "rank_count"), ranks.size());
    if (ranks.size() > 65536)
      fields_.object(Code::para, root.line(), "size", "version 2.0 holds at most 65536 ranks");
    table_.is_root_info = !ranks.empty() && std::ranges::none_of(ranks, has_rank_id);
    if (table_.is_root_info) {
      fields_.object(Code::not_found, ranks.front().line(), "root info",
                     "it has no 'rank_id', like the root info of one Ascend 950 server "
                     "(hccl_rootinfo.json). Plait numbers its NPUs in the order of the list");
    }
    for (const Node& rank : ranks) {
      std::array<std::optional<std::string_view>, 8> instances;
      for (const Node& level : fields_.list(fields_.require(rank, "level_list"))) {
        auto& instance = instances[fields_.whole(fields_.require(level, "net_layer"), 7)];
        if (instance) fields_.refuse(Code::para, level.line(), "this rank lists a net_layer twice");
        instance = fields_.string(fields_.require(level, "net_instance_id"));
        if (!table_.is_root_info) check_level(level);
      }
      // The root info of a server whose NPUs have no direct links starts at layer 1.
      if (table_.is_root_info && !instances[0]) instances[0] = "";
      if (!instances[0]) fields_.refuse(Code::para, rank.line(), "this rank lists no net_layer 0");
      const Rank id = table_.is_root_info
                          ? static_cast<Rank>(listings_.size())
                          : fields_.whole(fields_.require(rank, "rank_id"), largest_id);
      const int device = fields_.whole(fields_.require(rank, "device_id"), 64);
      listings_.push_back({.line = rank.line(),
                           .rank = id,
                           .server = *instances[0],
                           .device = device,
                           .local_id = local_id_of(rank).value_or(device)});
      if (instances[1]) pod_of_server_.emplace(*instances[0], *instances[1]);
    }
  }

  /// A misspelt key counts, so that it is reported as such.
  static bool has_rank_id(const Node& rank) {
    return std::ranges::any_of(
        rank.children(), [](const Node& node) { return text::same_name(node.key(), "rank_id"); });
  }

  /// The spare NPU takes the place of the one that it replaces.
  std::optional<int> local_id_of(const Node& rank) {
    const std::optional<Node> local = fields_.expect(rank, "local_id");
    if (!local) return std::nullopt;
    const int id = fields_.whole(*local, spare_local_id);
    const auto replaced =
        id == spare_local_id ? fields_.find(rank, "replaced_local_id") : std::nullopt;
    return replaced ? fields_.whole(*replaced, spare_local_id - 1) : id;
  }

  void check_level(const Node& level) {
    const auto one_of = [&](const Node& map, std::string_view key,
                            const std::vector<std::string_view>& values) {
      const std::optional<Node> node = fields_.expect(map, key);
      if (!node || std::ranges::find(values, fields_.string(*node)) != values.end()) return;
      fields_.object(Code::para, node->line(), key,
                     fmt::format("{} {} is unknown; {}", key, text::quote(node->scalar()),
                                 text::suggest(node->scalar(), values)));
    };
    one_of(level, "net_type",
           {"TOPO_FILE_DESC", "CLOS", "1DMESH", "2DMESH", "A3_SERVER", "A2_AX_SERVER"});
    const std::optional<Node> list = fields_.expect(level, "rank_addr_list");
    if (!list) return;
    const std::vector<Node> addresses = fields_.list(*list);
    if (addresses.size() > 24)
      fields_.object(Code::para, list->line(), "addresses", "a level has at most 24 addresses");
    for (const Node& address : addresses) {
      one_of(address, "addr_type", {"EID", "IPV4", "IPV6"});
      fields_.expect(address, "addr");
      fields_.expect(address, "ports");
    }
  }

  void seat(const Node& root) {
    if (listings_.empty()) fields_.refuse(Code::para, root.line(), "the table lists no device");
    std::ranges::sort(listings_, {}, [](const Listing& l) { return std::pair(l.rank, l.line); });
    std::map<std::string_view, int> servers;
    std::map<std::pair<bool, std::string_view>, int> pods;
    std::map<std::array<int, 3>, Rank> devices;
    for (const Listing& listing : listings_) {
      const auto rank = static_cast<Rank>(table_.seats.size());
      if (listing.rank != rank) {
        fields_.refuse(
            Code::para, listing.line,
            fmt::format("rank_id {} is {}; the ids must be 0 to {}, each once",
                        std::min(rank, listing.rank),
                        listing.rank < rank ? "given twice" : "missing", listings_.size() - 1));
      }
      const auto [server, fresh] = servers.emplace(listing.server, servers.size());
      if (fresh) table_.server_ids.emplace_back(listing.server);
      if (const auto [other, vacant] =
              devices.emplace(std::array{server->second, listing.device, listing.local_id}, rank);
          !vacant) {
        fields_.refuse(
            Code::para, listing.line,
            fmt::format("ranks {} and {} are both on device {} of server {}", other->second, rank,
                        listing.device, text::quote(listing.server)));
      }
      const auto named = pod_of_server_.find(listing.server);
      const bool in_pod = named != pod_of_server_.end();
      const int pod =
          pods.emplace(std::pair(in_pod, in_pod ? named->second : listing.server), pods.size())
              .first->second;
      table_.seats.push_back({pod, server->second, listing.device});
      if (table_.version.empty()) table_.pod_names.emplace_back(listing.pod_name);
    }
    pods_ = pods.size();
    if (std::ranges::all_of(table_.pod_names, &std::string::empty)) table_.pod_names.clear();
  }

  void check_addresses() {
    std::unordered_set<std::string_view> addresses;
    std::set<std::pair<int, std::string_view>> super_devices;
    int table_family = 0;
    for (const Listing& listing : listings_) {
      const auto object = [&](std::string_view topic, const std::string& cause) {
        fields_.object(Code::para, listing.line, topic, cause);
      };
      if (listing.super_device && !pod_of_server_.empty() &&
          !super_devices
               .emplace(table_.seats[listing.rank].pod, fields_.string(*listing.super_device))
               .second) {
        object("super_device_id", "this super_device_id is given twice in one super-pod");
      }
      const std::string_view written = listing.address ? fields_.string(*listing.address) : "";
      if (written.empty()) {
        if (pods_ > 1)
          object("no address", "every device needs a device_ip when servers talk over RoCE");
        continue;
      }
      for (const std::string_view address : text::split(written.substr(0, 4096), ',')) {
        const int family = family_of(address);
        if (table_family == 0) table_family = family;
        if (family == 0) {
          object("bad address",
                 fmt::format("device_ip {} is not an IP address", text::quote(address)));
        } else if (family != table_family) {
          object("families", "it mixes IPv4 and IPv6 addresses");
        } else if (!addresses.insert(address).second) {
          object("same address", fmt::format("device_ip {} is given twice", address));
        }
      }
    }
  }

  RankTableFields& fields_;
  RankTable table_;
  std::vector<Listing> listings_;
  std::map<std::string_view, std::string_view> pod_of_server_;
  std::size_t pods_ = 0;
};

}  // namespace

RankTable parse_rank_table(std::string bytes, std::string_view name_in_errors,
                           Strictness strictness) {
  RankTableFields fields(name_in_errors, strictness);
  const text::Document document = fields.parse(std::move(bytes));
  RankTable table = RankTableReader(fields).read(document.root());
  table.file = name_in_errors;
  table.warnings = fields.take_warnings();
  return table;
}

}  // namespace plait
