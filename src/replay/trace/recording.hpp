// Turns what a program did on the virtual CANN into a step.
#pragma once

#include <string>

#include "replay/source.hpp"
#include "virtual_cann/protocol/recording.hpp"

namespace plait::replay {

/// The step is the whole run, whose simulated time becomes `measured`. It is replayed on the run's
/// cluster to find the calls' head starts. Throws InputError if the program gave its NPUs no work.
Source step_of_recording(const cann::Recording& recording, const Cluster& cluster,
                         const std::string& name);

/// With the algorithm and the buffer size that the source states.
Seconds replayed_time(const Source& source, const Cluster& cluster);

}  // namespace plait::replay
