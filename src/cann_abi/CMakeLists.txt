set(PLAIT_CANN_ROOT "" CACHE PATH "An installed CANN toolkit whose headers replace ours")

# The toolkit of the virtual CANN, in the build tree and under an installation's prefix.
set(PLAIT_CANN_DIR lib/plait/cann CACHE INTERNAL "")

add_library(plait_cann_abi INTERFACE)
target_include_directories(plait_cann_abi INTERFACE ${PROJECT_SOURCE_DIR}/src)
if(PLAIT_CANN_ROOT)
  target_include_directories(plait_cann_abi SYSTEM INTERFACE
    ${PLAIT_CANN_ROOT}/include ${PLAIT_CANN_ROOT}/include/hccl ${PLAIT_CANN_ROOT}/include/hcomm
    ${PLAIT_CANN_ROOT}/pkg_inc)
else()
  target_include_directories(plait_cann_abi INTERFACE include)
endif()

if(PLAIT_SIMULATOR)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} include/*.h)
  foreach(header IN LISTS headers)
    configure_file(${header} ${PROJECT_BINARY_DIR}/${PLAIT_CANN_DIR}/${header} COPYONLY)
  endforeach()
  install(DIRECTORY include DESTINATION ${PLAIT_CANN_DIR})
endif()

plait_library(plait_hccl_arguments
  SOURCES operators/arguments.cpp operators/to_call.cpp
  USES plait_cann_abi plait_fabric)

# Objects, because a linker would drop from an archive what nothing calls.
add_library(plait_hccl_entry_points OBJECT operators/entry_points.cpp)
target_link_libraries(plait_hccl_entry_points PUBLIC plait_hccl_arguments)
