plait_add_subdirectories(base text topology fabric verify algorithms planner)
