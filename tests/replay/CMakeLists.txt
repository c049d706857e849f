plait_test(replay_test
  SOURCES lockstep_test.cpp replay_test.cpp step_writer_test.cpp what_if_test.cpp
  USES plait_model plait_replay
  LABELS quick)
plait_test(trace_import_test
  SOURCES chakra_test.cpp simai_test.cpp
  USES plait_model plait_replay plait_traces
  LABELS quick)

add_executable(recorded_program recorded_program.cpp)
target_include_directories(recorded_program PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(recorded_program PRIVATE HCOMM_WEAK_SYMBOL=)
target_link_libraries(recorded_program PRIVATE hccl hcomm ascendcl Threads::Threads)
set_target_properties(recorded_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)

plait_test(replay_command_test SOURCES command_test.cpp USES plait_json plait_text)
target_compile_definitions(replay_command_test PRIVATE
  PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>"
  PLAIT_RECORDED_PROGRAM="$<TARGET_FILE:recorded_program>")
add_dependencies(replay_command_test plait_cli recorded_program)

add_subdirectory(model)
