plait_library(plait_verify
  SOURCES clock.cpp exact_numbers.cpp interleaving.cpp lane_order.cpp lowering.cpp semantics.cpp
    outputs.cpp provenance.cpp race_checker.cpp reference.cpp rules.cpp verifier.cpp
  USES plait_fabric)
