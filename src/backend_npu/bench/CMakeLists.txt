plait_library(plait_bench_client
  SOURCES cann.cpp member.cpp rank_processes.cpp trial.cpp
  USES plait_cann_abi plait_verify Threads::Threads ${CMAKE_DL_LIBS}
  PRIVATE plait_text)

plait_library(plait_probe_plan SOURCES probe_plan.cpp USES plait_topology)

add_executable(plait-bench main.cpp measurement.cpp probe.cpp
  ${PROJECT_SOURCE_DIR}/src/service/sizes.cpp)
target_link_libraries(plait-bench PRIVATE plait_bench_client plait_probe_plan plait_text)
# LD_LIBRARY_PATH comes first, so this only supplies a default.
set_target_properties(plait-bench PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../${PLAIT_CANN_DIR}/lib64)
add_dependencies(plait-bench hccl)
install(TARGETS plait-bench DESTINATION bin)
