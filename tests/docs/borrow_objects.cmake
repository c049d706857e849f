# A toolchain file for the builds of Plait that the manual starts. They configure, link and install
# for real, but take their object files from $PLAIT_BUILD, since compiling takes minutes. A build
# with sanitizers or fuzzing compiles its own, because the borrowed ones are not instrumented.
if(PROJECT_NAME STREQUAL "Plait" AND NOT PLAIT_SANITIZE)
  load_cache($ENV{PLAIT_BUILD} READ_WITH_PREFIX lender_ CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD "${lender_CMAKE_UNITY_BUILD}")
  set(CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_CURRENT_LIST_DIR}/borrow_object $ENV{PLAIT_BUILD} ${CMAKE_BINARY_DIR})
endif()
