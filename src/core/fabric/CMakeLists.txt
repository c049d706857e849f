plait_library(plait_fabric
  SOURCES call.cpp exchange.cpp fabric.cpp handshake.cpp schedule.cpp slice.cpp lane_scope.cpp view.cpp
  USES plait_base)
