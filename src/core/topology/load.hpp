// Builds a Cluster from a file or a product name. Errors are InputErrors that give the file, the
// line, the cause and the likely fix. Warnings go to the log.
#pragma once

#include <string>
#include <string_view>

#include "core/topology/cluster.hpp"

namespace plait {

inline constexpr std::string_view default_product = "atlas-800t-a2";

/// Takes a file of any FileKind, or a product's name, which means one server of it. Only Plait's
/// own format says what the hardware is. For the others `named_product` does: it is a product's
/// name, or a YAML file whose parameters and faults then apply. Without it the product is
/// `usual_product`, unless the file shows that it is another.
Cluster load_cluster(const std::string& file_or_product, std::string_view named_product = {},
                     std::string_view usual_product = default_product);

/// The same for the bytes of a file that has been read.
Cluster parse_cluster_file(std::string bytes, const std::string& path,
                           std::string_view named_product = {},
                           std::string_view usual_product = default_product);

/// If the text names a product file, that file is looked for in the folder of `name_in_errors`.
Cluster parse_cluster(std::string_view yaml, std::string_view name_in_errors = "topology");

}  // namespace plait
