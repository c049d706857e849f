// What the vendor's rank graph says about a communicator's hardware.
#pragma once

#include <hccl/hccl_rank_graph.h>

#include <string>
#include <vector>

#include "backend_npu/settings.hpp"
#include "core/topology/cluster.hpp"

namespace plait::npu {

/// A link that the 950's AICPU can use, from `from` to `to`. One of them is the caller. Both ends
/// get the same link. Throws Unsupported if there is none.
CommLink aicpu_link(HcclComm comm, Rank from, Rank to);

/// Asks no peer, so that it serves a point-to-point call too. Throws Unsupported if the rank graph
/// does not say where other servers' ranks are, as on the 950.
std::vector<Seat> discover_seats(HcclComm comm, int ranks);
/// The caller's own seat, for it to tell its peers where discover_seats cannot work. A server is
/// numbered by its lowest rank. Throws Unsupported unless the AICPU reaches every peer, which puts
/// all in one super-pod.
Seat discover_own_seat(HcclComm comm, Rank rank, int ranks);

/// A cluster with a rank for each seat. Its parameters are those of the settings' topology, or if
/// there is none, of the SoC's product. It has no faults.
Cluster cluster_for(const std::vector<Seat>& seats, const std::string& soc_name,
                    const Settings& settings);

}  // namespace plait::npu
