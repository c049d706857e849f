#pragma once

#include <string>

#include "core/topology/cluster.hpp"

namespace plait {

/// One <svg> element, which stands alone or in an HTML page. Of a large cluster it shows a few
/// servers, those with faults among them, and counts the rest.
std::string draw_svg(const Cluster& cluster);

}  // namespace plait
