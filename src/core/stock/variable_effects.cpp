#include "core/stock/variable_effects.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <set>

#include "core/base/log.hpp"
#include "core/stock/hccl_algo.hpp"
#include "core/text/words.hpp"
#include "core/topology/expansion_mode.hpp"
#include "core/topology/link_choice.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

bool turns_off_pods(const Cluster& cluster, const LinkChoice& choice) {
  return choice.roce_between_servers && cluster.product().chip == Chip::a3 &&
         cluster.pods() < cluster.servers();
}

// On the 910, HCCL heeds the variable only for plug-in cards, which no product describes.
bool turns_off_pcie(const Cluster& cluster, const LinkChoice& choice) {
  return choice.roce_within_server && cluster.product().chip == Chip::a2 &&
         cluster.product().pcie && cluster.islands() > cluster.servers();
}

// The first 910 has one queue pair for a connection, whatever the variables say.
Network with_queue_pairs(const Product& product, const LinkChoice& choice) {
  Network network = product.network;
  if (product.chip == Chip::ascend910) return network;
  network.queue_pairs = choice.queue_pairs.value_or(network.queue_pairs);
  network.queue_pair_threshold = choice.queue_pair_threshold.value_or(network.queue_pair_threshold);
  return network;
}

bool changes_queue_pairs(const Cluster& cluster, const LinkChoice& choice) {
  const Network& usual = cluster.product().network;
  const Network chosen = with_queue_pairs(cluster.product(), choice);
  return usual.routing == Routing::ecmp &&
         (chosen.queue_pairs != usual.queue_pairs ||
          chosen.queue_pair_threshold != usual.queue_pair_threshold);
}

/// A variable that is set, on a cluster.
struct VariableInUse {
  const Cluster& cluster;
  std::string_view value;

  Chip chip() const { return cluster.product().chip; }
  bool is(double number) const {
    return std::strtod(std::string(value).c_str(), nullptr) == number;
  }

  bool uses_roce() const {
    const Product& product = cluster.product();
    const bool pcie_joins_all = product.pcie && product.pcie_pairs == PciePairs::all;
    return cluster.pods() > 1 ||
           (!product.pod && !pcie_joins_all && cluster.islands() > cluster.servers());
  }
  bool has_queue_pairs() const { return uses_roce() && chip() != Chip::ascend910; }
  bool has_balanced_queue_pairs() const {
    return has_queue_pairs() && cluster.product().network.routing == Routing::balanced;
  }

  /// A value that HCCL refuses is none of these, and the planner reports it.
  bool asks_for(bool (HcclAlgo::*property)() const) const {
    try {
      return (HcclAlgo(value, chip()).*property)();
    } catch (const InputError&) {
      return false;
    }
  }
};

struct VariableRule {
  std::string_view name;
  /// Whether this value, on this cluster, differs in effect from no value.
  bool (*applies)(const VariableInUse&);
  std::string_view effect;
  std::string_view instead;
  bool changes_vendor_algorithms = false;
  /// It stands between the effect and the product's name.
  std::string_view verdict = "Plait does not model on";
};

constexpr std::string_view name_the_algorithm = "name an algorithm with --algo to time it";
constexpr std::string_view describe_the_routing =
    "give the rate that it achieves as network.bandwidth, with network.routing: balanced if it "
    "ends collisions on uplinks";
constexpr std::string_view idle_when_balanced = "changes nothing under the balanced routing of";
constexpr std::string_view hash_the_routes =
    "if the switches hash flows to uplinks, set network.routing: ecmp";
constexpr std::string_view give_the_network_rate =
    "give the rate that it achieves as network.bandwidth";
constexpr std::string_view give_the_issue_time =
    "give its cost as engines.aicpu.issue, or fit that with plait calibrate";

// The vendor's other variables are honoured through the settings or with_chosen_links, or concern
// only addresses, time limits and logs. docs/cli.md lists all of them.
constexpr std::array variable_rules{
    VariableRule{
        .name = "HCCL_ALGO",
        .applies = [](const VariableInUse& in) { return in.asks_for(&HcclAlgo::names_executors); },
        .effect = "limits the executors and templates that HCCL chooses from",
        .instead = name_the_algorithm,
        .changes_vendor_algorithms = true},
    VariableRule{
        .name = "HCCL_ALGO",
        .applies = [](const VariableInUse& in) { return in.asks_for(&HcclAlgo::is_approximated); },
        .effect = "names an algorithm for level0 or level3, or a variant of NHR or AHC",
        .instead = name_the_algorithm},
    VariableRule{.name = "HCCL_ALGO",
                 .applies =
                     [](const VariableInUse& in) {
                       return in.chip() == Chip::ascend950 && in.cluster.servers() > 1 &&
                              in.asks_for(&HcclAlgo::has_wishes) &&
                              !in.asks_for(&HcclAlgo::is_approximated);
                     },
                 .effect = "asks HCCL for an algorithm between servers",
                 .instead = "--algo stock ignores it, so name an algorithm with --algo to time it"},
    VariableRule{.name = "HCCL_USE_NEW_SELECTOR",
                 .applies = [](const VariableInUse& in) { return in.value == "1"; },
                 .effect = "makes HCCL choose algorithms by a cost model",
                 .instead = name_the_algorithm,
                 .changes_vendor_algorithms = true},
    VariableRule{.name = "HCCL_TUNER_PLUGIN",
                 .applies = [](const VariableInUse&) { return true; },
                 .effect = "lets a plugin choose HCCL's algorithms",
                 .instead = name_the_algorithm,
                 .changes_vendor_algorithms = true},
    VariableRule{.name = "HCCL_ALG_MULTIPLE_DIMENSION_SPLIT_RATIO",
                 .applies =
                     [](const VariableInUse& in) {
                       return in.chip() == Chip::ascend950 && in.cluster.servers() > 1 &&
                              !in.is(0.5);
                     },
                 .effect = "divides a call unevenly between the mesh and NHR",
                 .instead = "--algo stock assumes HCCL's own division",
                 .changes_vendor_algorithms = true},
    VariableRule{.name = "HCCL_DETOUR",
                 .applies =
                     [](const VariableInUse& in) {
                       return in.chip() == Chip::ascend950 && in.value != "detour:0";
                     },
                 .effect = "also sends data through NPUs outside the communicator",
                 .instead = "give the rate that a pair achieves as mesh.bandwidth",
                 .changes_vendor_algorithms = true},
    VariableRule{.name = "HCCL_OP_EXPANSION_MODE",
                 .applies =
                     [](const VariableInUse& in) {
                       const auto mode = expansion_mode_named(in.value, in.chip());
                       return mode && !is_modelled(*mode, in.chip());
                     },
                 .effect = "selects another engine for HCCL",
                 .instead = "choose one with --engine or engines.vendor"},
    VariableRule{.name = "HCCL_OP_EXPANSION_MODE",
                 .applies =
                     [](const VariableInUse& in) {
                       return in.value == "AICPU_CacheDisable" &&
                              !traits_of(in.chip()).modes.ignores_device_modes;
                     },
                 .effect = "makes the AICPU build the tasks of every call anew",
                 .instead = give_the_issue_time},
    VariableRule{.name = "HCCL_OP_RETRY_ENABLE",
                 .applies =
                     [](const VariableInUse& in) {
                       return in.cluster.servers() > 1 && enables_retry(in.value, in.chip());
                     },
                 .effect = "makes HCCL's algorithms keep what a retry needs",
                 .instead = give_the_issue_time},
    VariableRule{.name = "HCCL_LOGIC_SUPERPOD_ID",
                 .applies =
                     [](const VariableInUse& in) {
                       return in.chip() == Chip::a3 && in.cluster.pods() < in.cluster.servers();
                     },
                 .effect = "may divide a super-pod by its value on each server",
                 .instead = "set servers_per_pod, or give a rank table that lists the super-pods"},
    VariableRule{
        .name = "HCCL_INTRA_ROCE_ENABLE",
        .applies = [](const VariableInUse& in) { return in.chip() == Chip::a3 && in.is(1); },
        .effect = "puts HCCL on RoCE on one A3 product, the A200T A3 Box8",
        .instead = "for that product, set npus_per_island and servers_per_pod: 1"},
    VariableRule{
        .name = "HCCL_RDMA_QPS_PER_CONNECTION",
        .applies =
            [](const VariableInUse& in) { return in.has_balanced_queue_pairs() && !in.is(1); },
        .effect = "splits each RoCE connection over several queue pairs",
        .instead = hash_the_routes,
        .verdict = idle_when_balanced},
    VariableRule{
        .name = "HCCL_MULTI_QP_THRESHOLD",
        .applies =
            [](const VariableInUse& in) { return in.has_balanced_queue_pairs() && !in.is(512); },
        .effect = "sets the size from which a RoCE transfer uses several queue pairs",
        .instead = hash_the_routes,
        .verdict = idle_when_balanced},
    VariableRule{.name = "HCCL_RDMA_QP_PORT_CONFIG_PATH",
                 .applies = [](const VariableInUse& in) { return in.has_queue_pairs(); },
                 .effect = "sets the source ports by which switches choose uplinks",
                 .instead = describe_the_routing},
    VariableRule{.name = "HCCL_RDMA_TC",
                 .applies = [](const VariableInUse& in) { return in.uses_roce() && !in.is(132); },
                 .effect = "gives RoCE another traffic class in the switches",
                 .instead = give_the_network_rate},
    VariableRule{.name = "HCCL_RDMA_SL",
                 .applies = [](const VariableInUse& in) { return in.uses_roce() && !in.is(4); },
                 .effect = "gives RoCE another priority in the NICs",
                 .instead = give_the_network_rate},
    VariableRule{.name = "HCCL_RDMA_PCIE_DIRECT_POST_NOSTRICT",
                 .applies =
                     [](const VariableInUse& in) {
                       return in.chip() == Chip::a2 && in.uses_roce() &&
                              text::lower(in.value) == "true";
                     },
                 .effect = "speeds up the issue of RoCE tasks on hosts whose pages are not 4 KiB",
                 .instead = "give the time that it achieves as engines.host.issue"},
    VariableRule{.name = "HCOMM_NIC_PLUGIN_SO",
                 .applies = [](const VariableInUse& in) { return in.cluster.servers() > 1; },
                 .effect = "lets a plugin drive another kind of NIC",
                 .instead = "describe it with network.bandwidth and network.latency"},
};

bool has_part(const Cluster& cluster, const Fault& fault) {
  try {
    cluster.with_faults({fault});
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

bool changes_links(const Cluster& cluster, const VendorVariables& variables) {
  const LinkChoice choice = link_choice_of(variables);
  return turns_off_pods(cluster, choice) || turns_off_pcie(cluster, choice) ||
         changes_queue_pairs(cluster, choice);
}

Cluster with_chosen_links(const Cluster& cluster, const VendorVariables& variables) {
  if (!changes_links(cluster, variables)) return cluster;
  const LinkChoice choice = link_choice_of(variables);
  const bool without_pods = turns_off_pods(cluster, choice);
  Product product = cluster.product();
  product.network = with_queue_pairs(product, choice);
  if (without_pods) product.servers_per_pod = 1;
  if (turns_off_pcie(cluster, choice)) product.pcie = {};

  std::vector<Seat> seats;
  seats.reserve(cluster.ranks());
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    const Place& place = cluster.place(rank);
    seats.push_back({without_pods ? place.server : place.pod, place.server, place.device});
  }
  const Cluster changed(std::move(product), seats);
  std::vector<Fault> faults;
  for (const Fault& fault : cluster.faults()) {
    if (has_part(changed, fault)) faults.push_back(fault);
  }
  return changed.with_faults(std::move(faults));
}

std::vector<UnmodelledVariable> unmodelled_variables(const Cluster& cluster,
                                                     const VendorVariables& variables) {
  std::vector<UnmodelledVariable> found;
  for (const VariableRule& rule : variable_rules) {
    const std::string_view value = value_of(variables, rule.name);
    if (value.empty() || !rule.applies({cluster, value})) continue;
    found.push_back(
        {rule.name,
         fmt::format("{}={} {}, which {} {}; {}{}", rule.name, text::quote(value), rule.effect,
                     rule.verdict, text::quote(cluster.product().name), rule.instead,
                     rule.changes_vendor_algorithms
                         ? ". PLAIT_MODE=auto leaves all calls to the vendor"
                         : ""),
         rule.changes_vendor_algorithms});
  }
  return found;
}

Cluster with_unmodelled_variable(const Cluster& cluster, const VendorVariables& variables) {
  for (const UnmodelledVariable& variable : unmodelled_variables(cluster, variables)) {
    if (!variable.changes_vendor_algorithms && variable.name != "HCCL_ALGO") continue;
    Product product = cluster.product();
    product.unmodelled_variable = variable.name;
    return cluster.with_product(std::move(product));
  }
  return cluster;
}

std::optional<std::string> reason_to_leave_to_vendor(const Cluster& cluster,
                                                     const VendorVariables& variables) {
  for (const UnmodelledVariable& variable : unmodelled_variables(cluster, variables)) {
    if (variable.changes_vendor_algorithms) {
      return fmt::format("only the vendor follows this value of {}", variable.name);
    }
  }
  return std::nullopt;
}

void warn_once(const std::string& warning) {
  static std::mutex mutex;
  static std::set<std::string> given;
  const std::lock_guard lock(mutex);
  if (given.insert(warning).second) log::warn("{}", warning);
}

}  // namespace plait
