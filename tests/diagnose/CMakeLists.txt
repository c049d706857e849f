# A benchmark uses it too.
plait_library(plait_simulated_profile SOURCES simulated_profile.cpp USES plait_service)
target_include_directories(plait_simulated_profile PUBLIC ${PROJECT_SOURCE_DIR}/tests)
