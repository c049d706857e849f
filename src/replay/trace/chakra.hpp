// Imports Chakra execution traces, which have a file PREFIX.RANK.et for each rank.
#pragma once

#include <functional>
#include <istream>
#include <memory>
#include <string>
#include <vector>

#include "replay/source.hpp"

namespace plait::replay {

/// Whether it is a folder with such files, or one of them, whatever its name.
bool is_chakra(const std::string& path);

/// One file stands for all that have its prefix.
Source read_chakra(const std::string& path, const SourceOptions& options);

struct ChakraInput {
  Rank rank = 0;
  std::string name;
  /// For progress.
  Bytes size = 0;
  std::function<std::unique_ptr<std::istream>()> open;
};

/// The same from any streams, in ascending order of their ranks.
Source read_chakra(const std::vector<ChakraInput>& inputs, const std::string& name,
                   const SourceOptions& options);

}  // namespace plait::replay
