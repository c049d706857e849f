# The kernel has a compiler of its own, because a real AICPU is aarch64 whatever the host is.
set(PLAIT_AICPU_COMPILER ${CMAKE_CXX_COMPILER} CACHE FILEPATH "The C++ compiler of the AICPU kernel")

set(stage ${CMAKE_CURRENT_BINARY_DIR}/stage)
set(package opp/vendors/plait)
set(archive ${stage}/${package}/aicpu/kernel/aicpu_hccl_plait.tar.gz)
set(descriptor libplait_aicpu_kernel.json)
set(includes $<TARGET_PROPERTY:plait_cann_abi,INTERFACE_INCLUDE_DIRECTORIES>)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/aicpu_kernels_device ${stage}/${package}/aicpu/kernel)
configure_file(${descriptor} ${stage}/${package}/aicpu/config/${descriptor} COPYONLY)

add_custom_command(OUTPUT ${archive}
  # An empty library stands in for the device's own, so that linking needs no toolkit.
  COMMAND ${PLAIT_AICPU_COMPILER} -shared -x c++ /dev/null -Wl,-soname,libccl_kernel.so
          -o libccl_kernel.so
  COMMAND ${PLAIT_AICPU_COMPILER} -std=c++14 -O2 -Wall -Wextra -shared -fPIC -fvisibility=hidden
          -fno-exceptions "-I$<JOIN:${includes},;-I>"
          ${CMAKE_CURRENT_SOURCE_DIR}/kernel.cpp ${CMAKE_CURRENT_SOURCE_DIR}/program.cpp
          -L. -Wl,--push-state,--no-as-needed -lccl_kernel -Wl,--pop-state
          -o aicpu_kernels_device/libplait_aicpu_kernel.so
  COMMAND sh -c "cd aicpu_kernels_device && sha256sum *.so | awk '{print $2 \"=\" $1}' >bin_hash.cfg"
  COMMAND ${CMAKE_COMMAND} -E tar czf ${archive} --format=gnutar aicpu_kernels_device
  DEPENDS kernel.cpp program.cpp program.hpp interpreter.hpp
  COMMENT "Building the AICPU kernel"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(plait_aicpu_kernel ALL DEPENDS ${archive})
add_dependencies(hccl plait_aicpu_kernel)

# The virtual CANN comes with the kernel installed.
if(PLAIT_SIMULATOR)
  add_custom_command(TARGET plait_aicpu_kernel POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${stage} ${PROJECT_BINARY_DIR}/${PLAIT_CANN_DIR} VERBATIM)
  install(DIRECTORY ${stage}/opp DESTINATION ${PLAIT_CANN_DIR})
endif()

# A real one gets it from a self-extracting package, which needs makeself.
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/plait-aicpu.run
  COMMAND ${PROJECT_SOURCE_DIR}/src/cli/op/pack ${stage} plait ${PROJECT_BINARY_DIR}/plait-aicpu.run
  DEPENDS ${archive} ${descriptor} VERBATIM)
add_custom_target(plait_aicpu_package DEPENDS ${PROJECT_BINARY_DIR}/plait-aicpu.run)
add_dependencies(plait_aicpu_package plait_aicpu_kernel)
