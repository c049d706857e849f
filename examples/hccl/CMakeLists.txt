# Users build these with their Makefiles, as tests/npu does. This target is for editors and lint.
add_library(hccl_examples OBJECT EXCLUDE_FROM_ALL quick_start/main.cpp scatter/main.cpp)
target_link_libraries(hccl_examples PRIVATE plait_cann_abi)
set_target_properties(hccl_examples PROPERTIES UNITY_BUILD OFF)
