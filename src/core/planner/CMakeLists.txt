plait_library(plait_planner
  SOURCES deployment.cpp estimate.cpp excerpt.cpp fault_weights.cpp hccl_algo.cpp planner.cpp
          stock.cpp stopwatch.cpp tuning_table.cpp
  USES plait_algorithms)
