#include "plait/topology.hpp"

#include "core/topology/load.hpp"

namespace plait {

Topology Topology::load(const std::string& source, const std::string& product) {
  return Topology(load_cluster(source, product));
}

Topology Topology::parse(const std::string& yaml) { return Topology(parse_cluster(yaml)); }

Topology::Topology(const Cluster& cluster) : cluster_(std::make_shared<const Cluster>(cluster)) {}

int Topology::ranks() const { return cluster_->ranks(); }
int Topology::servers() const { return cluster_->servers(); }
const std::string& Topology::product() const { return cluster_->product().name; }

}  // namespace plait
