plait_library(plait_planner
  SOURCES
    deployment.cpp estimate.cpp excerpt.cpp fault_weights.cpp graph_time.cpp hccl_algo.cpp
    planner.cpp selection.cpp shared_wire.cpp stock.cpp stopwatch.cpp task_graph.cpp tuning_table.cpp
  USES plait_algorithms)
