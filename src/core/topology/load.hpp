// Builds a Cluster from a file or a product name. Errors are InputErrors that give the file, the
// line, the cause and the likely fix. Warnings go to the log.
#pragma once

#include <string>
#include <string_view>

#include "core/topology/cluster.hpp"

namespace plait {

inline constexpr std::string_view default_product = "atlas-800t-a2";

/// Takes a YAML file, an HCCL rank table, or a product's name, which means one server of it. A rank
/// table does not say what the hardware is, so the second argument does: it is a product's name, or
/// a YAML file whose parameters and faults then apply.
Cluster load_cluster(const std::string& file_or_product,
                     std::string_view product_for_rank_table = {});

/// If the text names a product file, that file is looked for in the folder of `name_in_errors`.
Cluster parse_cluster(std::string_view yaml, std::string_view name_in_errors = "topology");

}  // namespace plait
