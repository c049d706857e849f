set(harnesses csv program rank_table step topology units)
set(libraries plait_measurements plait_program plait_topology plait_replay plait_drawing plait_text)

list(TRANSFORM harnesses APPEND _harness.cpp OUTPUT_VARIABLE sources)
plait_test(corpus_test SOURCES corpus_test.cpp ${sources} USES ${libraries} LABELS quick)

# The rest is for the preset `fuzz`, which instruments every library that it builds.
if(NOT PLAIT_SANITIZE MATCHES fuzzer)
  return()
endif()

# Linking plait_replay would build the planner and the simulator too, though its parser needs neither.
set(step_parser replay/step_file.cpp replay/step_graph.cpp replay/transformer.cpp replay/workload.cpp
  service/groups.cpp service/sizes.cpp)
list(TRANSFORM step_parser PREPEND ${PROJECT_SOURCE_DIR}/src/)
plait_library(plait_step_parser SOURCES ${step_parser} USES plait_fabric plait_topology)
list(TRANSFORM libraries REPLACE plait_replay plait_step_parser)

foreach(harness library IN ZIP_LISTS harnesses libraries)
  add_executable(fuzz_${harness} libfuzzer_entry.cpp ${harness}_harness.cpp)
  target_compile_definitions(fuzz_${harness} PRIVATE PLAIT_HARNESS=${harness})
  target_link_libraries(fuzz_${harness} PRIVATE ${library})
  target_link_options(fuzz_${harness} PRIVATE -fsanitize=fuzzer)
endforeach()
