// All that a program needs to predict and to simulate collectives.
#pragma once

#include "plait/error.hpp"
#include "plait/predict.hpp"
#include "plait/simulation.hpp"

namespace plait {

/// Of the library that is loaded, as "0.1.0".
std::string_view version();

}  // namespace plait
