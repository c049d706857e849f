// Writes a cluster's servers in another order, in the words of the file that described them.
#pragma once

#include <string>
#include <vector>

#include "core/topology/cluster.hpp"
#include "replay/server_order.hpp"

namespace plait::cli {

/// A topology in YAML has no names or addresses, so it gets those that `plait run` makes up.
class ServerListing {
 public:
  /// `topology` is the file or product from which the cluster was loaded.
  ServerListing(Cluster cluster, const std::string& topology);

  bool is_rank_table() const { return !rank_table_.empty(); }
  /// Both throw InputError if the file's contents cannot be carried over.
  std::string as_hostfile(const replay::ServerOrder& order) const;
  std::string as_rank_table(const replay::ServerOrder& order) const;

 private:
  Cluster cluster_;
  std::string file_;
  /// The text of the file, if it is of that kind.
  std::string hostfile_;
  std::string rank_table_;
};

}  // namespace plait::cli
