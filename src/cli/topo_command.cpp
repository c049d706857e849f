// plait topo: shows how Plait understands a cluster.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/report/drawing.hpp"
#include "cli/table.hpp"
#include "core/text/file.hpp"
#include "core/topology/load.hpp"
#include "core/topology/parameters.hpp"
#include "core/topology/summary.hpp"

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
                      {"late_by_us", fault.late_by * 1e6}});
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
    options.add("--format", format_, "How to show it").one_of({"table", "json", "svg"});
    options.flag("--figures", figures_, "List every parameter of the product, with its source");
    options.add("-o,--output", output_, "Write to this file instead of standard output")
        .writes("FILE");
    options.footer(
        "Example: plait topo rank_table.json --product atlas-800t-a3 --format svg -o cluster.svg");
  }

  Exit run() override {
    const Cluster cluster = load_cluster(topology_, product_);
    const std::string shown = format_ == "svg"    ? draw_svg(cluster)
                              : format_ == "json" ? as_json(cluster)
                                                  : as_text(cluster);
    if (output_.empty()) {
      fmt::print("{}", shown);
    } else {
      text::write_atomically(output_, shown);
    }
    return Exit::success;
  }

 private:
  std::string as_text(const Cluster& cluster) const {
    std::string page = headline(cluster) + '\n';
    if (cluster.ranks() > 1) page += '\n' + levels_table(cluster).text();
    if (!cluster.faults().empty()) page += "\nFaults:\n";
    for (const Fault& fault : cluster.faults()) page += fmt::format("  {}\n", explain(fault));
    if (figures_) page += '\n' + figures_table(cluster.product()).text();
    return page;
  }

  std::string as_json(const Cluster& cluster) const {
    Json sizes = Json::array();
    for (const std::vector<Rank>& ranks : ranks_by_server(cluster))
      sizes.emplace_back(ranks.size());
    Json json = {{"version", 1},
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
                 {"faults", faults_json(cluster)}};
    if (figures_) json["figures"] = figures_table(cluster.product()).json();
    return text::indented_json(json) + '\n';
  }

  std::string topology_;
  std::string product_;
  std::string format_ = "table";
  std::string output_;
  bool figures_ = false;
};

}  // namespace

std::unique_ptr<Command> make_topo_command() { return std::make_unique<TopoCommand>(); }

}  // namespace plait::cli
