if(TARGET plait)
  add_subdirectory(cpp)
endif()
plait_add_subdirectories(hccl)
