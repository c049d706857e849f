add_subdirectory(files)

plait_library(plait_profile
  SOURCES group_names.cpp groups.cpp matching.cpp messages.cpp profile.cpp read_profile.cpp
    sizes.cpp steps.cpp timelines.cpp waits.cpp
  USES plait_profile_files plait_step)
