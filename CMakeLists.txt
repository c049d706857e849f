cmake_minimum_required(VERSION 3.25)
project(Plait VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "HCCL-compatible collectives for Ascend NPUs, with a simulator")

option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
option(PLAIT_SIMULATOR "Build the simulator and the virtual CANN; off builds libhccl.so alone" ON)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(PlaitTargets)

plait_add_subdirectories(src/core src/cann_abi src/backend_npu)
if(PLAIT_SIMULATOR)
  plait_add_subdirectories(src/backend_sim src/backend_sim/cann src/api src/cli python)
  if(BUILD_TESTING)
    enable_testing()
    plait_add_subdirectories(tests examples benchmarks)
  endif()
endif()
