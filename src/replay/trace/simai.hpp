// Imports the two kinds of workload that Alibaba's AICB writes: text for SimAI, and CSV for real
// clusters. Their meaning was read from the sources of those two.
#pragma once

#include <string>
#include <string_view>

#include "replay/source.hpp"

namespace plait::replay {

/// A line with the kind of parallelism, one with the number of layers, and one for each layer.
bool is_simai(std::string_view text);
Source read_simai(std::string_view text, const std::string& path, const SourceOptions& options);

/// A row for each call.
bool is_aicb(std::string_view text);
Source read_aicb(std::string_view text, const std::string& path, const SourceOptions& options);

}  // namespace plait::replay
