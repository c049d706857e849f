find_package(hwy REQUIRED)
find_path(SIMGRID_INCLUDE_DIR simgrid/version.h REQUIRED)
find_library(SIMGRID_LIBRARY simgrid REQUIRED)

plait_library(plait_kernels SOURCES device/kernels/vector_reduce.cpp USES plait_base PRIVATE hwy::hwy)
# Highway includes the file again for each instruction set.
set_target_properties(plait_kernels PROPERTIES UNITY_BUILD OFF)

# Nothing links SimGrid but this module, which plait_sim loads at run time.
add_library(plait_simgrid MODULE simgrid/lmm_3_32.cpp simgrid/module.cpp simgrid/platform.cpp)
target_include_directories(plait_simgrid PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(plait_simgrid SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
target_link_libraries(plait_simgrid PRIVATE ${SIMGRID_LIBRARY})
install(TARGETS plait_simgrid LIBRARY DESTINATION lib)

plait_library(plait_sim
  SOURCES
    device/executor.cpp device/fingerprint.cpp device/memory.cpp device/transfers.cpp host_usage.cpp
    job/compiled_schedule.cpp job/diagnosis.cpp job/job_runner.cpp job/lane_source.cpp
    job/simulated_ranks.cpp machine.cpp network/deferred_updates.cpp network/max_min_network.cpp
    network/partitioned_solve.cpp network/resource_map.cpp network/solver.cpp
    shortcuts/period_skipper.cpp shortcuts/rank_signature.cpp shortcuts/signature_inference.cpp
    shortcuts/symmetry.cpp simulation.cpp
  USES plait_algorithms plait_topology plait_verify
  PRIVATE plait_kernels plait_text ${CMAKE_DL_LIBS} Threads::Threads)
add_dependencies(plait_sim plait_simgrid)
