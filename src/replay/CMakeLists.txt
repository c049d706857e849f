find_package(yaml-cpp REQUIRED)

# What readers of workloads need.
plait_library(plait_step
  SOURCES step.cpp step_file.cpp step_graph.cpp transformer.cpp workload.cpp
  USES plait_service
  PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

plait_library(plait_replay
  SOURCES late_ranks.cpp pass.cpp replay.cpp server_order.cpp
  USES plait_step)
