plait_library(plait_algorithms
  SOURCES
    algorithm.cpp bruck.cpp direct_alltoall.cpp double_ring.cpp layered.cpp mesh.cpp nhr.cpp
    pairwise.cpp pattern.cpp point_to_point.cpp registry.cpp rhd.cpp ring.cpp shape.cpp star.cpp
    steps.cpp support.cpp team.cpp tree.cpp
  USES plait_fabric plait_topology)
