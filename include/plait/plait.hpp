// All that a program needs to predict and to simulate collectives.
#pragma once

#include "plait/error.hpp"
#include "plait/predict.hpp"
#include "plait/simulation.hpp"
