# A toolchain file for the builds of Plait that the manual starts. They configure, link and install
# for real, but take their object files from $PLAIT_BUILD, since compiling takes minutes.
if(PROJECT_NAME STREQUAL "Plait")
  load_cache($ENV{PLAIT_BUILD} READ_WITH_PREFIX lender_ CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD "${lender_CMAKE_UNITY_BUILD}")
  set(CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_CURRENT_LIST_DIR}/borrow_object $ENV{PLAIT_BUILD} ${CMAKE_BINARY_DIR})
endif()
