// --trace and --trace-ranks.
#pragma once

#include <string>

#include "api/tracer.hpp"
#include "cli/flags.hpp"
#include "core/text/units.hpp"

namespace plait::cli {

struct TraceFlags {
  std::string file;
  std::string ranks;

  void declare(Options& options) {
    options.add("--trace", file, "Write a Perfetto trace of the last row").takes("FILE");
    options.add("--trace-ranks", ranks, "Trace only these ranks, as 0-3,8").takes("LIST");
  }

  Tracer tracer(const Cluster& cluster) const {
    if (ranks.empty()) return Tracer();
    return Tracer(
        reading("--trace-ranks", [&] { return text::parse_ranks(ranks, cluster.ranks()); }));
  }
};

}  // namespace plait::cli
