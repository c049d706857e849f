set(toolkit_libraries ${PROJECT_BINARY_DIR}/${PLAIT_CANN_DIR}/lib64)

# Empty libraries with the vendor's names. Linking them records the dependency without a toolkit,
# and leaves each function to be bound at its first call, so that an older CANN still loads ours.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
foreach(name hcomm ascendcl)
  add_library(plait_${name}_name SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  set_target_properties(plait_${name}_name PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY names)
endforeach()

plait_library(plait_program SOURCES kernel/program.cpp)

add_library(hccl SHARED
  accurate_sum.cpp agreement.cpp aicpu_launcher.cpp batches.cpp channel_agreement.cpp
  communicator.cpp comparison.cpp dispatcher.cpp exports.cpp group.cpp host_launcher.cpp
  host_reducer.cpp immortal_statics.cpp launcher.cpp npu_fabric.cpp operators.cpp pass_through.cpp
  plan_cache.cpp rank_graph.cpp registry.cpp resources.cpp settings.cpp status.cpp
  symmetric_memory.cpp toolkit.cpp)
target_compile_definitions(hccl PRIVATE PLAIT_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(hccl
  PUBLIC plait_cann_abi
  PRIVATE plait_hccl_entry_points plait_planner plait_plugins plait_program Threads::Threads
          ${CMAKE_DL_LIBS}
          # As files, so that they stay unknown to whatever links this library.
          -Wl,--push-state,--no-as-needed $<TARGET_FILE:plait_hcomm_name>
          $<TARGET_FILE:plait_ascendcl_name> -Wl,--pop-state)
add_dependencies(hccl plait_hcomm_name plait_ascendcl_name)
target_link_options(hccl PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,lazy LINKER:-z,nodelete
  LINKER:--wrap=__cxa_atexit)
set_target_properties(hccl PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${toolkit_libraries} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
install(TARGETS hccl DESTINATION ${PLAIT_CANN_DIR}/lib64)

add_subdirectory(kernel)
add_subdirectory(bench)
