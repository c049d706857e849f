plait_library(plait_stock
  SOURCES
    barrier_mesh.cpp hccl_algo.cpp parallel_levels.cpp selector.cpp selector_910.cpp selector_950.cpp selector_a2.cpp
    selector_a3.cpp stock.cpp vector_kernel.cpp vector_kernel_rules.cpp vendor_algorithms.cpp
    executor_list.cpp variable_effects.cpp zero_copy_ring.cpp
  USES plait_algorithms)
