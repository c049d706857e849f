#include "cli/flags.hpp"
#include "core/topology/load.hpp"

namespace plait::cli {

void TopologyFlags::declare(Options& options) {
  options.add("-t,--topology", topology, "A YAML file, an HCCL rank table, or a product's name")
      .takes("TOPOLOGY")
      .required();
  options.add("--product", product, "What a rank table's servers are; by default, atlas-800t-a2")
      .takes("NAME");
}

Cluster TopologyFlags::load() const { return load_cluster(topology, product); }

}  // namespace plait::cli
