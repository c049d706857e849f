// What the vendor's variables do to links, engines and algorithms, for every front end. A variable
// either changes the cluster, or is a field of the settings, or is listed here as not modelled.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/vendor_variables.hpp"
#include "core/topology/cluster.hpp"

namespace plait {

/// The cluster with the queue pairs that the variables ask for, without the links that they turn
/// off, and without the faults on those.
Cluster with_chosen_links(const Cluster& cluster, const VendorVariables& variables);
/// Whether with_chosen_links would change the cluster.
bool changes_links(const Cluster& cluster, const VendorVariables& variables);

struct UnmodelledVariable {
  std::string_view name;
  /// Gives the variable, its effect, and the topology key or flag that comes closest.
  std::string warning;
  /// The vendor may run algorithms that `stock` does not choose, so no comparison with it holds.
  bool changes_vendor_algorithms = false;
};

/// The variables that have an effect on this cluster which Plait does not model. The cluster is
/// the result of with_chosen_links.
std::vector<UnmodelledVariable> unmodelled_variables(const Cluster& cluster,
                                                     const VendorVariables& variables);

/// The same cluster, whose product names a variable under which the vendor would not run `stock`'s
/// algorithms, if there is one.
Cluster with_unmodelled_variable(const Cluster& cluster, const VendorVariables& variables);

/// Why PLAIT_MODE=auto forwards every call under these variables, or nothing.
std::optional<std::string> reason_to_leave_to_vendor(const Cluster& cluster,
                                                     const VendorVariables& variables);

/// Logs each text once in a process, however many topologies or communicators it concerns.
void warn_once(const std::string& warning);

}  // namespace plait
