find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

plait_library(plait_traces
  SOURCES
    aicb.cpp chakra.cpp chakra_file.cpp chakra_folder.cpp chakra_rank.cpp parallel_step.cpp
    simai.cpp trace_graph.cpp
  USES plait_step)
target_include_directories(plait_traces SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

plait_library(plait_recording
  SOURCES recorded_device.cpp recording.cpp
  USES plait_replay plait_traces)
