// A cluster to simulate.
#pragma once

#include <memory>
#include <string>

namespace plait {

class Cluster;

/// Immutable and cheap to copy.
class Topology {
 public:
  /// `source` is a YAML file, an HCCL rank table, or a product's name, which means one server of
  /// it. `product` says what a rank table's servers are. Throws InputError.
  static Topology load(const std::string& source, const std::string& product = {});
  /// From the text of a YAML file, as "{product: atlas-800t-a2, servers: 4}". Throws InputError.
  static Topology parse(const std::string& yaml);

  explicit Topology(const Cluster& cluster);

  int ranks() const;
  int servers() const;
  const std::string& product() const;
  /// For Plait's own use: the type is not public.
  const Cluster& cluster() const { return *cluster_; }

 private:
  std::shared_ptr<const Cluster> cluster_;
};

}  // namespace plait
