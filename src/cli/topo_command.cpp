// plait topo: shows how Plait understands a cluster.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "backend_sim/simgrid/platform_xml.hpp"
#include "cli/commands.hpp"
#include "cli/order_proposal.hpp"
#include "cli/report/drawing.hpp"
#include "cli/server_listing.hpp"
#include "cli/table.hpp"
#include "core/text/file.hpp"
#include "core/topology/load.hpp"
#include "core/topology/network/inventory.hpp"
#include "core/topology/network/surviving_routes.hpp"
#include "core/topology/parameters.hpp"
#include "core/topology/summary.hpp"
#include "plait/error.hpp"

namespace plait::cli {
namespace {

Table levels_table(const Cluster& cluster) {
  Table table({{"level", "level"},
               {"link", "link"},
               {"bandwidth_GBps", "GB/s", 1},
               {"latency_us", "latency us", 1},
               {"basis", "basis"},
               {"joins", "joins"}});
  for (const auto& [level, link, joins, basis] : levels_of(cluster)) {
    table.add(
        {name(level), name(link.kind), link.bandwidth / 1e9, link.latency * 1e6, basis, joins});
  }
  return table;
}

/// A row for each tier of the RoCE network, and a last one for their sums.
std::vector<TierInventory> inventory_with_total(const Cluster& cluster) {
  std::vector<TierInventory> rows = inventory_of(cluster.switch_fabric());
  TierInventory total{"all"};
  for (const TierInventory& tier : rows) {
    total = {total.name, total.switches + tier.switches, total.ports + tier.ports,
             total.cables + tier.cables};
  }
  rows.push_back(total);
  return rows;
}

Table inventory_table(std::span<const TierInventory> rows) {
  Table table({{"tier", "RoCE tier"},
               {"switches", "switches"},
               {"ports", "ports"},
               {"cables", "cables down"}});
  for (const auto& [tier, switches, ports, cables] : rows)
    table.add({tier, switches, ports, cables});
  return table;
}

/// Names two parts of the network that its faults will separate. It is empty if there are none.
std::string partition_of(const Cluster& cluster) {
  const SurvivingRoutes routes(cluster);
  const auto pair = routes.find_partition();
  return pair ? routes.describe_partition({Fault::Part::uplink}, pair->first, pair->second) : "";
}

Table figures_table(Product product) {
  Table table(
      {{"name", "parameter"}, {"value", "value"}, {"basis", "basis"}, {"source", "source"}});
  for (const Parameter& parameter : parameters_of(product)) {
    const Provenance& provenance = product.provenance[parameter.name];
    // What a built-in product says of itself, such as its name, needs no source.
    const bool own =
        provenance.basis.empty() && std::ranges::count(product_names(), provenance.source) > 0;
    table.add({parameter.name, parameter.get(), provenance.basis, own ? "" : provenance.source});
  }
  return table;
}

Json faults_json(const Cluster& cluster) {
  Json faults = Json::array();
  for (const Fault& fault : cluster.faults()) {
    faults.push_back({{"part", describe(fault)},
                      {"bandwidth_factor", fault.bandwidth_factor},
                      {"down_at_us", fault.down_at * 1e6},
                      {"late_by_us", fault.late_by * 1e6},
                      {"compute_factor", fault.compute_factor}});
  }
  return faults;
}

class TopoCommand final : public Command {
 public:
  void declare(Options& options) override {
    options
        .add("FILE", topology_,
             "A YAML file, a rank table, a hostfile, npu-smi's listing, or a product's name")
        .required();
    options
        .add("--product", product_,
             fmt::format("What the servers of a rank table or hostfile are; by default, {}",
                         default_product))
        .takes("NAME");
    options.add("--format", format_, "How to show it; the last two are for --order")
        .one_of({"table", "json", "svg", "simgrid", "hostfile", "ranktable"});
    options
        .add("--order", layout_,
             "Propose an order of servers for a step or model file, or for groups as strided:64")
        .takes("LAYOUT");
    add_budget_flags(options, budget_);
    options.flag("--figures", figures_, "List every parameter of the product, with its source");
    options.add("-o,--output", output_, "Write to this file instead of standard output")
        .writes("FILE");
    options.footer(
        "Example: plait topo rank_table.json --product atlas-800t-a3 --format svg -o cluster.svg");
  }

  Exit run() override {
    const Cluster cluster = load_cluster(topology_, product_);
    if (!layout_.empty()) return show_order(cluster);
    if (format_ == "hostfile" || format_ == "ranktable") {
      throw InputError(fmt::format("--format {} needs --order", format_));
    }
    show(format_ == "svg"       ? draw_svg(cluster)
         : format_ == "simgrid" ? sim::platform_xml(cluster)
         : format_ == "json"    ? as_json(cluster)
                                : as_text(cluster));
    return Exit::success;
  }

 private:
  void show(const std::string& result) const {
    if (output_.empty()) return fmt::print("{}", result);
    text::write_atomically(output_, result);
  }

  Exit show_order(const Cluster& cluster) const {
    if (format_ == "svg" || format_ == "simgrid") {
      throw InputError("--order gives a hostfile, a ranktable or json");
    }
    const ServerListing listing(cluster, topology_);
    const auto list = [&](const replay::ServerOrder& order) {
      const bool as_table =
          format_ == "ranktable" || (format_ == "table" && listing.is_rank_table());
      return as_table ? listing.as_rank_table(order) : listing.as_hostfile(order);
    };
    // A file that cannot be rewritten is refused before the simulations.
    replay::ServerOrder given(cluster.servers());
    std::iota(given.begin(), given.end(), 0);
    if (format_ != "json") list(given);

    Exit status = Exit::success;
    const std::optional<OrderProposal> proposal = propose_order(layout_, cluster, budget_, status);
    if (!proposal) return status;
    if (format_ != "json") {
      show(list(proposal->order));
      fmt::print(stderr, "plait: {}\n", describe(*proposal));
      return status;
    }
    constexpr double milliseconds = 1e3;
    const Json json = {{"version", 1},
                       {"order", proposal->order},
                       {"before_ms", proposal->before * milliseconds},
                       {"after_ms", proposal->after * milliseconds},
                       {"gain", proposal->after > 0 ? proposal->before / proposal->after : 1},
                       {"approximate", proposal->approximate}};
    show(text::indented_json(json) + '\n');
    return status;
  }

  std::string as_text(const Cluster& cluster) const {
    std::string page = headline(cluster) + '\n';
    if (cluster.ranks() > 1) page += '\n' + levels_table(cluster).text();
    if (cluster.leaves() > 1) page += '\n' + inventory_table(inventory_with_total(cluster)).text();
    if (!cluster.faults().empty()) page += "\nFaults:\n";
    for (const Fault& fault : cluster.faults()) page += fmt::format("  {}\n", explain(fault));
    if (const std::string partition = partition_of(cluster); !partition.empty()) {
      page += fmt::format("The network is partitioned: {}.\n", partition);
    }
    if (figures_) page += '\n' + figures_table(cluster.product()).text();
    return page;
  }

  std::string as_json(const Cluster& cluster) const {
    Json sizes = Json::array();
    for (const std::vector<Rank>& ranks : ranks_by_server(cluster))
      sizes.emplace_back(ranks.size());
    const std::vector<TierInventory> inventory = inventory_with_total(cluster);
    Json json = {
        {"version", 1},
        {"product", cluster.product().name},
        {"ranks", cluster.ranks()},
        {"cards", cluster.cards()},
        {"dies_per_card", cluster.product().dies_per_card},
        {"islands", cluster.islands()},
        {"servers", cluster.servers()},
        {"pods", cluster.pods()},
        {"leaves", cluster.leaves()},
        {"ranks_per_server", std::move(sizes)},
        {"levels", levels_table(cluster).json()},
        {"faults", faults_json(cluster)},
        {"blocks", cluster.blocks()},
        {"switches", inventory.back().switches},
        {"ports", inventory.back().ports},
        {"cables", inventory.back().cables},
        {"tiers", inventory_table(std::span(inventory).first(inventory.size() - 1)).json()}};
    if (const std::string partition = partition_of(cluster); !partition.empty()) {
      json["partition"] = partition;
    }
    if (figures_) json["figures"] = figures_table(cluster.product()).json();
    return text::indented_json(json) + '\n';
  }

  std::string topology_;
  std::string product_;
  std::string format_ = "table";
  std::string output_;
  std::string layout_;
  BudgetOptions budget_;
  bool figures_ = false;
};

}  // namespace

std::unique_ptr<Command> make_topo_command() { return std::make_unique<TopoCommand>(); }

}  // namespace plait::cli
