find_package(hwy REQUIRED)
find_path(SIMGRID_INCLUDE_DIR simgrid/version.h REQUIRED)
find_library(SIMGRID_LIBRARY simgrid REQUIRED)

plait_library(plait_kernels SOURCES kernels/vector_reduce.cpp USES plait_base PRIVATE hwy::hwy)
# Highway includes the file again for each instruction set.
set_target_properties(plait_kernels PROPERTIES UNITY_BUILD OFF)

# Nothing links SimGrid but this module, which plait_sim loads at run time.
add_library(plait_simgrid MODULE simgrid/direct.cpp simgrid/module.cpp simgrid/platform.cpp)
target_include_directories(plait_simgrid PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(plait_simgrid SYSTEM PRIVATE ${SIMGRID_INCLUDE_DIR})
target_link_libraries(plait_simgrid PRIVATE ${SIMGRID_LIBRARY})
install(TARGETS plait_simgrid LIBRARY DESTINATION lib)

plait_library(plait_sim
  SOURCES
    bands.cpp cast.cpp catch_up.cpp diagnosis.cpp estimate.cpp executor.cpp extrapolation.cpp
    feed.cpp fingerprint.cpp folding.cpp job.cpp machine.cpp memory.cpp portrait.cpp program.cpp
    resources.cpp sharing.cpp sim_fabric.cpp skipper.cpp solver.cpp transfers.cpp
  USES plait_algorithms plait_topology plait_verify
  PRIVATE plait_kernels plait_text ${CMAKE_DL_LIBS} Threads::Threads)
add_dependencies(plait_sim plait_simgrid)
