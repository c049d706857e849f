// The output of `npu-smi info -t topo`: a matrix of the links between the NPUs of one server.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/topology/cluster.hpp"

namespace plait {

struct NpuListing {
  enum class Link : std::uint8_t { self, hccs, switched_hccs, sio, ub, pcie, unknown };

  struct Row {
    int device = 0;
    int line = 0;
    /// To the device of each row.
    std::vector<Link> links{};
  };

  std::string file;
  std::vector<Row> rows{};
};

/// Both take decoded text. The second throws InputError.
bool is_npu_listing(std::string_view contents);
NpuListing parse_npu_listing(std::string_view contents, std::string_view name_in_errors);

/// The listed NPUs as one server of the product. Throws InputError if that is wired differently.
Cluster cluster_of(const NpuListing& listing, const Product& product);
/// The first built-in product that is wired as listed, starting with `preferred`. Throws InputError
/// if there is none.
const Product& product_wired_as(const NpuListing& listing, const Product& preferred);

}  // namespace plait
