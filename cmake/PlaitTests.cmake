# The function that declares a test program.

find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising the test macros would cost more time in the compiler than it saves in the tests.
add_library(plait_test_settings INTERFACE)
target_compile_options(plait_test_settings INTERFACE -O0)
target_link_libraries(plait_test_settings INTERFACE GTest::gmock_main)

# Parsing GoogleMock is half the work of compiling a small test, so it is done once. The header
# belongs to an empty program, because GCC reuses it only under the flags that it was made with.
file(CONFIGURE OUTPUT plait_test_header.cpp CONTENT "\n")
add_executable(plait_test_header EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/plait_test_header.cpp)
target_link_libraries(plait_test_header PRIVATE plait_test_settings)
target_precompile_headers(plait_test_header PRIVATE <gmock/gmock.h> <filesystem> <fstream> <random>)
set_target_properties(plait_test_header PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests UNITY_BUILD OFF)

# plait_test(NAME SOURCES files... USES deps... [LABELS labels...])
# A GoogleTest program. CTest runs each of its tests in a process of its own, as NAME.Suite.Test.
# CI also runs the label `quick` under AddressSanitizer and UndefinedBehaviorSanitizer, and
# `threads` under ThreadSanitizer. The target LABEL_tests builds the programs that have a label.
function(plait_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LABELS")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name} PRIVATE PLAIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${arg_USES} plait_test_settings)
  target_precompile_headers(${name} REUSE_FROM plait_test_header)

  gtest_discover_tests(${name}
    TEST_PREFIX ${name}. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 120
    PROPERTIES TIMEOUT 600 ENVIRONMENT RC_PARAMS=seed=1)

  # The tests' names are known only once the program is built, and PROPERTIES cannot carry a list.
  # So CTest sets the labels itself, by running this script.
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}_labels.cmake)
  file(CONFIGURE OUTPUT ${script} @ONLY CONTENT [[
foreach(test IN LISTS @name@_TESTS)
  set(labels @arg_LABELS@)
  if(test MATCHES "@PLAIT_SLOW_TESTS@")
    list(APPEND labels slow)
  endif()
  set_tests_properties("${test}" PROPERTIES LABELS "${labels}")
endforeach()
]])
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})

  foreach(label IN LISTS arg_LABELS)
    if(NOT TARGET ${label}_tests)
      add_custom_target(${label}_tests)
    endif()
    add_dependencies(${label}_tests ${name})
  endforeach()
endfunction()
