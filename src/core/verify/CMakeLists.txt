plait_library(plait_verify
  SOURCES
    exact_numbers.cpp interleaving.cpp lane_order.cpp lowering.cpp outputs.cpp race_checker.cpp
    reference.cpp rules.cpp semantics.cpp symbolic_memory.cpp vector_clock.cpp verifier.cpp
  USES plait_fabric)
