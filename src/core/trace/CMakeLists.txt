plait_library(plait_trace SOURCES trace.cpp USES plait_text PRIVATE plait_json)
