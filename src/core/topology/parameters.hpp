// Everything that a file can say about a product, as one table. A row added to parameters_of is
// read from product files, can be overridden by topologies, and is printed by `plait topo`.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/topology/product.hpp"

namespace plait {

/// Refers to a field of one Product.
struct Parameter {
  /// Its keys in a file, joined by dots: "engines.aicpu.launch".
  std::string name;
  /// Throws InputError.
  std::function<void(std::string_view)> set;
  /// Text that `set` accepts.
  std::function<std::string()> get;
  /// For a bandwidth or a time, which calibration may fit: the field itself.
  double* figure = nullptr;
  bool is_rate = false;
};

std::vector<Parameter> parameters_of(Product& product);

/// Parameters that contradict each other.
struct Flaw {
  /// Their names. The one most likely to be wrong comes first, so that the error points at its
  /// line.
  std::vector<std::string_view> parameters;
  std::string cause;
};

std::optional<Flaw> find_flaw(const Product& product);

}  // namespace plait
