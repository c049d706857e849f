add_library(custom_plugin MODULE ${PROJECT_SOURCE_DIR}/src/cli/op/new/custom.cpp)
add_library(faulty_plugin MODULE faulty_plugin.cpp)
add_library(inline_plugin MODULE inline_plugin.cpp)
foreach(plugin custom_plugin faulty_plugin inline_plugin)
  set_target_properties(${plugin} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${plugin} PRIVATE Plait::plugin)
  # libhccl.so would lend a plugin no symbol.
  target_link_options(${plugin} PRIVATE LINKER:--no-undefined)
endforeach()

# What the authors of operators use: plait verify, plugins and packages.
plait_test(plait_custom_test
  SOURCES package_test.cpp plugin_test.cpp sample_test.cpp verify_command_test.cpp
  USES plait_json plait_text)
target_compile_definitions(plait_custom_test PRIVATE
  PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>"
  CUSTOM_PLUGIN="$<TARGET_FILE:custom_plugin>"
  FAULTY_PLUGIN="$<TARGET_FILE:faulty_plugin>"
  INLINE_PLUGIN="$<TARGET_FILE:inline_plugin>")
add_dependencies(plait_custom_test plait_cli plait-bench custom_plugin faulty_plugin inline_plugin)
