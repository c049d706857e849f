// From what a user names or writes to a Cluster. Errors are InputErrors that give file, line, cause
// and the likely fix; warnings go to the log.
#pragma once

#include <string>
#include <string_view>

#include "core/topology/cluster.hpp"

namespace plait {

inline constexpr std::string_view default_product = "atlas-800t-a2";

/// A YAML file, an HCCL rank table, or a product's name, which means one server of it. A rank
/// table's product is a name, or a YAML file whose figures and faults then apply.
Cluster load_cluster(const std::string& file_or_product,
                     std::string_view product_for_rank_table = {});

/// A product file that the text names is looked for beside `name_in_errors`.
Cluster parse_cluster(std::string_view yaml, std::string_view name_in_errors = "topology");

}  // namespace plait
