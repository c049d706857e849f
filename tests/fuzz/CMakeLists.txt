set(harnesses chakra csv model profile program rank_table simai step topology units)
set(libraries
  plait_traces plait_measurements plait_model_formats plait_profile plait_program plait_topology
  plait_traces plait_step plait_drawing plait_text)

list(TRANSFORM harnesses APPEND _harness.cpp OUTPUT_VARIABLE sources)
plait_test(corpus_test SOURCES corpus_test.cpp ${sources} USES ${libraries} LABELS quick)

# The rest is for the preset `fuzz`, which instruments every library that it builds.
if(NOT PLAIT_SANITIZE MATCHES fuzzer)
  return()
endif()

# The readers of workloads use two files of the service. All of it would bring in the planner and
# the simulator, which take long to instrument.
set(service ${PROJECT_SOURCE_DIR}/src/service)
plait_library(plait_service_for_readers
  SOURCES ${service}/groups.cpp ${service}/sizes.cpp
  USES plait_fabric plait_topology)
foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
  get_target_property(used plait_step ${property})
  list(TRANSFORM used REPLACE ^plait_service$ plait_service_for_readers)
  set_property(TARGET plait_step PROPERTY ${property} ${used})
endforeach()

foreach(harness library IN ZIP_LISTS harnesses libraries)
  add_executable(fuzz_${harness} libfuzzer_entry.cpp ${harness}_harness.cpp)
  target_compile_definitions(fuzz_${harness} PRIVATE PLAIT_HARNESS=${harness})
  target_link_libraries(fuzz_${harness} PRIVATE ${library})
  target_link_options(fuzz_${harness} PRIVATE -fsanitize=fuzzer)
endforeach()
