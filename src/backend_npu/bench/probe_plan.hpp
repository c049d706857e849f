// Which pairs of ranks `plait-bench --probe` times, and which parts their times show to be slow.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/topology/cluster.hpp"

namespace plait::bench {

struct ProbePair {
  Rank first = 0;
  Rank second = 0;
  /// The pairs of one round have no rank in common, and are timed at once.
  int round = 0;
};

/// Both ends of every direct link, and each NIC or port with two others, in the order of rounds.
std::vector<ProbePair> pairs_to_probe(const Cluster& cluster);

struct ProbeResult {
  std::vector<Fault> faults;
  /// What comparing parts with each other cannot show.
  std::vector<std::string> warnings;
};

/// `times` has, for each pair, how long one message of `bytes` takes in the slower direction.
ProbeResult find_slow_parts(const Cluster& cluster, std::span<const ProbePair> pairs,
                            std::span<const Seconds> times, Bytes bytes);

/// A topology file for the cluster, with those faults.
std::string write_topology(const Cluster& cluster, const ProbeResult& result);

}  // namespace plait::bench
