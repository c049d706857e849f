plait_library(plait_replay SOURCES graph.cpp model.cpp replay.cpp step_file.cpp USES plait_api)
