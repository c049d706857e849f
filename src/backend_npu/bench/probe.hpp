// plait-bench --probe: times every link, NIC and port with HcclSend and HcclRecv.
#pragma once

#include <string>

#include "backend_npu/bench/measurement.hpp"

namespace plait::bench {

/// The text of a topology in which the slow parts are faults. Every rank must call it.
std::string probe(const Member& member, Bytes bytes, Repetitions repetitions);

}  // namespace plait::bench
