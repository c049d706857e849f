find_package(hwy REQUIRED)
find_package(tsl-robin-map REQUIRED)
find_path(SIMGRID_INCLUDE_DIR simgrid/version.h REQUIRED)
find_library(SIMGRID_LIBRARY simgrid REQUIRED)

plait_library(plait_kernels SOURCES device/kernels/vector_reduce.cpp USES plait_base PRIVATE hwy::hwy)
# Highway includes the file again for each instruction set.
set_target_properties(plait_kernels PROPERTIES UNITY_BUILD OFF)

# Only these two link SimGrid. plait_sim loads the first at run time, for the fast simulator's rates,
# and starts the second for each reference simulation. It looks for both in lib.
add_library(plait_simgrid MODULE
  simgrid/lmm_3_32.cpp simgrid/platform_solver.cpp simgrid/solver_module.cpp)
add_executable(plait_simgrid_engine simgrid/engine_main.cpp)
set_target_properties(plait_simgrid_engine PROPERTIES
  OUTPUT_NAME plait-simgrid RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
foreach(target plait_simgrid plait_simgrid_engine)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${target} SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
  target_link_libraries(${target} PRIVATE ${SIMGRID_LIBRARY})
endforeach()
install(TARGETS plait_simgrid plait_simgrid_engine DESTINATION lib)

plait_library(plait_sim
  SOURCES
    device/executor.cpp device/fingerprint.cpp device/machine.cpp device/memory.cpp
    device/transfers.cpp
    job/compiled_schedule.cpp job/diagnosis.cpp job/job_runner.cpp job/lane_source.cpp
    job/simulated_ranks.cpp
    network/deferred_updates.cpp network/installed_file.cpp network/max_min_network.cpp
    network/partitioned_solve.cpp network/resource_map.cpp network/solver.cpp
    shortcuts/channels.cpp shortcuts/lockstep.cpp shortcuts/period_skipper.cpp
    shortcuts/rank_reduction.cpp shortcuts/rank_signature.cpp
    shortcuts/signature_inference.cpp shortcuts/symmetry.cpp
    simgrid/engine_process.cpp simgrid/platform_xml.cpp simgrid/simgrid_network.cpp
    host_usage.cpp lone_job.cpp simulation.cpp simulation_state.cpp
  USES plait_algorithms plait_topology plait_verify
  PRIVATE plait_kernels plait_text tsl::robin_map ${CMAKE_DL_LIBS} Threads::Threads)
add_dependencies(plait_sim plait_simgrid plait_simgrid_engine)
