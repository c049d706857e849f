plait_library(plait_synthesis
  SOURCES
    link_graph.cpp list_scheduler.cpp matching.cpp packed_forest.cpp packing.cpp route_search.cpp
    synthesis.cpp table_search.cpp table_time.cpp tick_quotas.cpp
  USES plait_forest)
