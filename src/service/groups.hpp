// Equal groups that together cover a cluster, as the kinds of parallelism lay them out.
#pragma once

#include <string_view>
#include <vector>

#include "plait/types.hpp"

namespace plait {

/// Groups of `size` ranks that lie `stride` apart. Throws InputError unless they tile `ranks`.
std::vector<std::vector<Rank>> tile_groups(int ranks, int size, int stride);

/// "consecutive:8" is groups of 8 neighbours. "strided:8" is groups of every 8th rank, and
/// "strided:8:4" cuts those into groups of 4.
std::vector<std::vector<Rank>> parse_groups(std::string_view layout, int ranks);

}  // namespace plait
