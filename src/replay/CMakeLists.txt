find_package(yaml-cpp REQUIRED)

# What readers of workloads need.
plait_library(plait_step
  SOURCES
    collective_reader.cpp repeats.cpp replicas.cpp step.cpp step_file.cpp step_graph.cpp
    step_writer.cpp transformer.cpp workload.cpp
  USES plait_service
  PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

plait_library(plait_replay
  SOURCES
    folded_calls.cpp jobs.cpp late_ranks.cpp pass.cpp replay.cpp server_order.cpp step_rows.cpp
    step_times.cpp
  USES plait_step)

add_subdirectory(model)
add_subdirectory(profile)
add_subdirectory(trace)
add_subdirectory(load)
