// Reads what hccl_test printed. A log may hold several runs, each after the command that started
// it.
#pragma once

#include "calibrate/measurements.hpp"

namespace plait::calibrate {

/// A hostfile that a command names is read if it lies in the folder of `file`. Throws InputError
/// with file and line.
std::vector<Measurement> parse_hccl_test_log(std::string_view contents, const std::string& file,
                                             const Defaults& defaults);

}  // namespace plait::calibrate
