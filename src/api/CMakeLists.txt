plait_library(plait_api SOURCES predict.cpp simulation.cpp topology.cpp USES plait_service)

# libplait.so, for users: everything that include/plait declares.
add_library(plait SHARED version.cpp)
add_library(Plait::plait ALIAS plait)
target_link_libraries(plait PRIVATE plait_api)
# Not CMake's WHOLE_ARCHIVE, which would take an archive whole each time that the link names it.
target_link_options(plait PRIVATE
  "LINKER:--whole-archive,$<TARGET_FILE:plait_api>"
  "LINKER:$<TARGET_FILE:plait_fabric>"
  "LINKER:$<TARGET_FILE:plait_base>,--no-whole-archive")
set_target_properties(plait PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_options(plait PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_definitions(plait PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")
target_compile_features(plait PUBLIC cxx_std_20)
target_include_directories(plait PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

install(TARGETS plait EXPORT Plait LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/plait DESTINATION include)
install(EXPORT Plait NAMESPACE Plait:: FILE PlaitConfig.cmake DESTINATION lib/cmake/Plait)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(PlaitConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/PlaitConfigVersion.cmake DESTINATION lib/cmake/Plait)
