find_package(yaml-cpp REQUIRED)

plait_library(plait_replay
  SOURCES
    late_ranks.cpp pass.cpp replay.cpp server_order.cpp step_file.cpp step_graph.cpp
    transformer.cpp workload.cpp
  USES plait_service
  PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
