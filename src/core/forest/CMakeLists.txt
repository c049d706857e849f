find_package(yaml-cpp REQUIRED)

plait_library(plait_forest
  SOURCES forest.cpp round.cpp tick_sequence.cpp transfer_table.cpp
  USES plait_algorithms
  PRIVATE $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
