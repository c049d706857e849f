cmake_minimum_required(VERSION 3.25)
project(Plait VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "HCCL-compatible collectives for Ascend NPUs, with a simulator")

option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
option(PLAIT_SIMULATOR "Build the simulator and the virtual CANN; off builds libhccl.so alone" ON)
set(PLAIT_SANITIZE "" CACHE STRING "Sanitizers to build with, as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# A build for installing is made once, and compiling each target as one file is much quicker.
if(NOT BUILD_TESTING AND NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(PlaitTargets)

plait_add_subdirectories(src/core src/cann_abi src/backend_npu)
if(PLAIT_SIMULATOR)
  plait_add_subdirectories(src/backend_sim src/backend_sim/cann src/api src/replay src/calibrate src/cli python)
  if(BUILD_TESTING)
    enable_testing()
    plait_add_subdirectories(tests examples benchmarks)
  endif()
endif()
