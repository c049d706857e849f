find_package(SQLite3 REQUIRED)

plait_test(profile_test
  SOURCES formats_test.cpp inference_test.cpp
  USES plait_profile plait_replay SQLite::SQLite3
  LABELS quick)
