# The virtual CANN, laid out as a toolkit under ${PLAIT_CANN_DIR} in the build tree and when installed.
set(toolkit ${PROJECT_BINARY_DIR}/${PLAIT_CANN_DIR})

plait_library(plait_cann_protocol SOURCES protocol/socket.cpp protocol/spawn.cpp USES plait_base)

add_executable(plait_simulator
  server/calls.cpp server/pending_work.cpp server/communicators.cpp server/timed_run.cpp
  server/handlers.cpp server/time_report.cpp server/main.cpp server/memory.cpp
  server/order_check.cpp server/recorder.cpp server/service.cpp server/stock_operators.cpp
  server/vendor_kernels.cpp server/waits.cpp server/watchdog.cpp
  server/compute.cpp server/descriptions.cpp server/world.cpp)
target_link_libraries(plait_simulator PRIVATE plait_cann_protocol plait_planner plait_sim plait_trace)
set_target_properties(plait_simulator PROPERTIES
  OUTPUT_NAME plait-simulator RUNTIME_OUTPUT_DIRECTORY ${toolkit}/libexec UNITY_BUILD ON)
# With the SimGrid module beside it, a copy of the toolkit works wherever it is put.
add_custom_command(OUTPUT ${toolkit}/libexec/libplait_simgrid.so DEPENDS plait_simgrid
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:plait_simgrid> ${toolkit}/libexec/)
target_sources(plait_simulator PRIVATE ${toolkit}/libexec/libplait_simgrid.so)
install(TARGETS plait_simulator plait_simgrid DESTINATION ${PLAIT_CANN_DIR}/libexec)

# toolkit_library(NAME EXPORTS version-script SOURCES files... USES deps...)
function(toolkit_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORTS" "SOURCES;USES")
  add_library(${name} SHARED ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC plait_cann_abi PRIVATE ${arg_USES})
  # Without the empty macro, the definitions of the management calls would be weak.
  target_compile_definitions(${name} PRIVATE HCOMM_WEAK_SYMBOL=)
  # Their threads outlive any dlclose.
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${arg_EXPORTS} LINKER:-z,nodelete)
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${toolkit}/lib64 BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${arg_EXPORTS} UNITY_BUILD ON)
  install(TARGETS ${name} DESTINATION ${PLAIT_CANN_DIR}/lib64)
endfunction()

toolkit_library(ascendcl EXPORTS runtime/exports.map
  SOURCES
    runtime/acl_device.cpp runtime/acl_event.cpp runtime/acl_kernel.cpp runtime/acl_memory.cpp
    runtime/acl_profiler.cpp runtime/acl_stream.cpp runtime/acl_virtual_memory.cpp
    runtime/address_space.cpp runtime/connection.cpp runtime/idle_detection.cpp runtime/job.cpp
    runtime/acl_padding.cpp runtime/acl_settings.cpp runtime/acl_unsimulated.cpp runtime/compute.cpp
    runtime/string_set.cpp
    runtime/kernel_package.cpp runtime/runtime.cpp runtime/stream.cpp
    runtime/acl_capture.cpp runtime/capture.cpp runtime/python_hooks.cpp runtime/visible_devices.cpp
  USES plait_cann_protocol plait_text Threads::Threads ${CMAKE_DL_LIBS})
toolkit_library(hcomm EXPORTS hcomm/exports.map
  SOURCES
    hcomm/channels.cpp hcomm/comm.cpp hcomm/call_order_checks.cpp hcomm/dispatcher.cpp
    hcomm/engine_contexts.cpp hcomm/graph_launch.cpp hcomm/lifecycle.cpp hcomm/operators.cpp
    hcomm/primitives.cpp hcomm/rank_graph.cpp hcomm/settings.cpp hcomm/threads.cpp
    hcomm/unsimulated.cpp hcomm/windows.cpp
  USES ascendcl plait_hccl_arguments plait_topology)
toolkit_library(hccl_vendor EXPORTS hcomm/exports.map
  SOURCES hcomm/vendor_library.cpp
  USES plait_hccl_entry_points hcomm)
# Kernels that name the device's library get libhcomm.so's primitives through this one. At link time
# the name stands for libhcomm.so itself, since a linker would drop a library that defines nothing.
file(CONFIGURE OUTPUT ccl_kernel.c CONTENT "typedef int nothing;\n")
add_library(ccl_kernel SHARED ${CMAKE_CURRENT_BINARY_DIR}/ccl_kernel.c)
target_link_libraries(ccl_kernel PRIVATE -Wl,--push-state,--no-as-needed hcomm -Wl,--pop-state)
set_target_properties(ccl_kernel PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${toolkit}/libexec
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib64)
install(TARGETS ccl_kernel DESTINATION ${PLAIT_CANN_DIR}/libexec)

# Whoever links the runtime gets all that a program needs when it runs.
add_dependencies(ascendcl plait_simulator)
add_custom_target(plait_virtual_cann)
add_dependencies(plait_virtual_cann ascendcl hcomm hccl_vendor ccl_kernel hccl)

# The other names under which programs link parts of these libraries.
function(toolkit_aliases library)
  file(MAKE_DIRECTORY ${toolkit}/lib64)
  foreach(alias IN LISTS ARGN)
    file(CREATE_LINK lib${library}.so ${toolkit}/lib64/lib${alias}.so SYMBOLIC)
    install(FILES ${toolkit}/lib64/lib${alias}.so DESTINATION ${PLAIT_CANN_DIR}/lib64)
  endforeach()
endfunction()
toolkit_aliases(ascendcl acl_rt msprofiler c_sec unified_dlog ascendc_runtime)
toolkit_aliases(hcomm ccl_kernel)

# torch_npu loads these, and finds their functions in the runtime that each brings with it. They are
# not links, because a wheel would turn a link into a copy, and so into a second runtime.
foreach(name acl_op_compiler acl_tdt_channel ge_runner graph nnopbase opapi)
  add_library(cann_${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/ccl_kernel.c)
  target_link_libraries(cann_${name} PRIVATE -Wl,--push-state,--no-as-needed ascendcl -Wl,--pop-state)
  set_target_properties(cann_${name} PROPERTIES OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${toolkit}/lib64 BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  install(TARGETS cann_${name} DESTINATION ${PLAIT_CANN_DIR}/lib64)
  add_dependencies(plait_virtual_cann cann_${name})
endforeach()

configure_file(set_env.sh ${toolkit}/set_env.sh COPYONLY)
configure_file(ascend_package_load.ini ${toolkit}/conf/ascend_package_load.ini COPYONLY)
file(COPY mpi DESTINATION ${toolkit})
install(FILES set_env.sh DESTINATION ${PLAIT_CANN_DIR})
install(DIRECTORY mpi DESTINATION ${PLAIT_CANN_DIR} USE_SOURCE_PERMISSIONS)
install(FILES ascend_package_load.ini DESTINATION ${PLAIT_CANN_DIR}/conf)

# torch_npu refuses a toolkit without these folders. A wheel drops a folder that is empty.
foreach(folder compiler opp runtime)
  file(CONFIGURE OUTPUT ${toolkit}/${folder}/README CONTENT "torch_npu checks that this folder exists.\n")
  install(FILES ${toolkit}/${folder}/README DESTINATION ${PLAIT_CANN_DIR}/${folder})
endforeach()
# It is part of the toolkit, and not of the package `plait`, so that any interpreter can load it.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} python/*.py)
foreach(module IN LISTS modules)
  configure_file(${module} ${toolkit}/${module} COPYONLY)
endforeach()
install(DIRECTORY python DESTINATION ${PLAIT_CANN_DIR} PATTERN __pycache__ EXCLUDE)

plait_library(plait_launcher
  SOURCES launcher/launch.cpp launcher/supervisor.cpp launcher/toolkit.cpp
  USES plait_cann_protocol
  PRIVATE plait_text plait_topology)
target_compile_definitions(plait_launcher PRIVATE PLAIT_CANN_DIR="${PLAIT_CANN_DIR}")
