plait_library(plait_algorithms
  SOURCES
    ahc.cpp algorithm.cpp axis_pipeline.cpp bruck.cpp composition.cpp direct_alltoall.cpp
    double_ring.cpp grid.cpp grid_axes.cpp grid_part.cpp layered.cpp
    mesh.cpp nhr.cpp pairwise.cpp pattern.cpp pipeline.cpp pipeline_layout.cpp point_to_point.cpp
    radix.cpp railed_alltoall.cpp realign.cpp registry.cpp relay.cpp rhd.cpp ring.cpp shape.cpp star.cpp
    steps.cpp striped.cpp striped_scatter.cpp support.cpp team.cpp tree.cpp
  USES plait_fabric plait_topology)
