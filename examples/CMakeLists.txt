plait_add_subdirectories(cpp hccl)
