set(harnesses csv program rank_table step topology units)
set(libraries plait_text plait_program plait_topology plait_replay plait_drawing plait_text)

list(TRANSFORM harnesses APPEND _harness.cpp OUTPUT_VARIABLE sources)
plait_test(corpus_test SOURCES corpus_test.cpp ${sources} USES ${libraries} LABELS quick)

# scripts/fuzz builds these, with Clang.
if(PLAIT_SANITIZE MATCHES fuzzer)
  foreach(harness library IN ZIP_LISTS harnesses libraries)
    add_executable(fuzz_${harness} libfuzzer_entry.cpp ${harness}_harness.cpp)
    target_compile_definitions(fuzz_${harness} PRIVATE PLAIT_HARNESS=${harness})
    target_link_libraries(fuzz_${harness} PRIVATE ${library})
    target_link_options(fuzz_${harness} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
