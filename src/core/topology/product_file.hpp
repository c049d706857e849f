// Reading a product from YAML. A product file and a topology are one format: `product` names what
// to start from, and every parameter that follows overrides it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/text/document.hpp"
#include "core/topology/product.hpp"

namespace plait {

/// Checks every key, but leaves the values of `servers` and `faults` to the caller.
Product read_product(const text::Node& root, std::string_view file);

/// Whether a user who wrote this meant a file, and not a product's name.
bool looks_like_path(std::string_view word);

}  // namespace plait
