# What plait.predict loads.
add_library(plait_python MODULE native/predict.cpp)
target_link_libraries(plait_python PRIVATE plait_service)
target_link_options(plait_python PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
install(TARGETS plait_python LIBRARY DESTINATION lib)

if(SKBUILD)
  install(FILES plait.pth DESTINATION ${SKBUILD_PLATLIB_DIR})
endif()
