# This also builds by itself, against an installed Plait:
#   cmake -S examples/cpp -B build/examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(PlaitExamples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(Plait 0.1 REQUIRED)
  enable_testing()
endif()

foreach(example allgather allreduce compare scatter)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE Plait::plait)
endforeach()

find_package(GTest)
if(GTest_FOUND)
  add_executable(example_gtest gtest.cpp)
  target_link_libraries(example_gtest PRIVATE Plait::plait GTest::gmock_main)
  add_test(NAME example_gtest COMMAND example_gtest)
endif()
