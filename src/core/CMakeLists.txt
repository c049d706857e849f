plait_add_subdirectories(base text trace topology fabric verify algorithms plugin planner)
