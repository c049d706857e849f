find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

plait_add_subdirectories(
  support text topology fabric verify algorithms planner sim api cli calibrate custom cann npu
  package fuzz docs python)
