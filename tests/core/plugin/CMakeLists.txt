# custom_plugin is the template that `plait op new` gives to users.
add_library(custom_plugin MODULE ${PROJECT_SOURCE_DIR}/src/cli/op/new/custom.cpp)
add_library(faulty_plugin MODULE faulty_plugin.cpp)
add_library(inline_plugin MODULE inline_plugin.cpp)
foreach(plugin custom_plugin faulty_plugin inline_plugin)
  set_target_properties(${plugin} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${plugin} PRIVATE Plait::plugin)
  # libhccl.so exports only its C interface, so a plugin must contain every symbol that it uses.
  target_link_options(${plugin} PRIVATE LINKER:--no-undefined)
endforeach()

plait_test(plait_plugin_test SOURCES plugin_test.cpp USES plait_json plait_text)
target_compile_definitions(plait_plugin_test PRIVATE
  PLAIT_BIN_DIR="$<TARGET_FILE_DIR:plait_cli>"
  CUSTOM_PLUGIN="$<TARGET_FILE:custom_plugin>"
  FAULTY_PLUGIN="$<TARGET_FILE:faulty_plugin>"
  INLINE_PLUGIN="$<TARGET_FILE:inline_plugin>")
add_dependencies(plait_plugin_test plait_cli plait-bench custom_plugin faulty_plugin inline_plugin)
