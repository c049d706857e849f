plait_library(plait_planner
  SOURCES
    analytic_timer.cpp deployment.cpp estimate.cpp fault_weights.cpp graph_time.cpp planner.cpp
    scaled_sample.cpp selection.cpp shared_wire.cpp task_graph.cpp tuning_table.cpp
  USES plait_forest plait_stock)
