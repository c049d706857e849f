// --trace and --trace-ranks.
#pragma once

#include <string>

#include "cli/flags.hpp"
#include "core/text/units.hpp"
#include "service/tracer.hpp"

namespace plait::cli {

struct TraceFlags {
  std::string file;
  std::string ranks;

  void declare(Options& options) {
    options.add("--trace", file, "Write a Perfetto trace of the last row").writes("FILE");
    options.add("--trace-ranks", ranks, "Trace only these ranks, as 0-3,8").takes("LIST");
  }

  Tracer tracer(const Cluster& cluster) const {
    if (ranks.empty()) return Tracer();
    return Tracer(with_error_prefix("--trace-ranks",
                                    [&] { return text::parse_ranks(ranks, cluster.ranks()); }));
  }

  /// Calls `simulate`, and writes the trace. It does so even if a fault stops the simulation, since
  /// the trace then shows where.
  template <class Simulate>
  void write_after(const Tracer& tracer, const Simulate& simulate) const {
    try {
      simulate();
    } catch (const JobFailure& failure) {
      tracer.trace().write(file);
      throw JobFailure(std::string(failure.what()) + "; " + file + " shows the run until then");
    }
    tracer.trace().write(file);
  }
};

}  // namespace plait::cli
