// Tells the user where the vendor's library, on another engine, would be over twice as fast as the
// results of `plait predict`.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "core/text/json.hpp"
#include "service/predictor.hpp"

namespace plait::cli {

class FasterEngines {
 public:
  /// Both must outlive it.
  FasterEngines(const Predictor& predictor, std::span<const Collectives> sizes)
      : predictor_(predictor), sizes_(sizes) {}

  /// A row of results for one of the sizes. The fastest row of each size counts.
  void compare_with(std::size_t size, const Json& row);
  /// Logs one warning for all the sizes, or none.
  void warn() const;

 private:
  const Predictor& predictor_;
  std::span<const Collectives> sizes_;
  std::map<std::size_t, Json> fastest_;
};

}  // namespace plait::cli
