plait_library(plait_plugins
  SOURCES plugins.cpp release.cpp
  USES plait_algorithms
  PRIVATE plait_text ${CMAKE_DL_LIBS})
target_compile_definitions(plait_plugins PRIVATE PLAIT_RELEASE="${PROJECT_VERSION}")

if(NOT PLAIT_SIMULATOR)
  return()
endif()

# Plait::plugin, which users link into a plugin. libhccl.so exports only its C API, so a plugin
# carries the little code that the public headers need.
add_library(plait_plugin STATIC release.cpp ../base/types.cpp ../fabric/fabric.cpp ../fabric/slice.cpp)
add_library(Plait::plugin ALIAS plait_plugin)
set_target_properties(plait_plugin PROPERTIES
  EXPORT_NAME plugin
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_compile_definitions(plait_plugin PRIVATE PLAIT_RELEASE="${PROJECT_VERSION}")
target_compile_features(plait_plugin PUBLIC cxx_std_20)
target_include_directories(plait_plugin
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR}/src)
# Its copy must stay its own, even in a process that has libplait.so of another release.
target_link_options(plait_plugin INTERFACE LINKER:--exclude-libs,libplait_plugin.a)

install(TARGETS plait_plugin EXPORT Plait ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
export(EXPORT Plait NAMESPACE Plait:: FILE ${PROJECT_BINARY_DIR}/lib/cmake/Plait/PlaitConfig.cmake)
