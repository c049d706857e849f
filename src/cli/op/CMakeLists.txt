plait_library(plait_op
  SOURCES foreign_sources.cpp operator_sources.cpp package.cpp project.cpp tools.cpp
  PRIVATE plait_text)
target_compile_definitions(plait_op PRIVATE PLAIT_CANN_DIR="${PLAIT_CANN_DIR}")

foreach(file extract.sh install.sh pack new/CMakeLists.txt.in new/custom.cpp)
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/plait/op/${file} COPYONLY)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/plait/op DESTINATION share/plait USE_SOURCE_PERMISSIONS)
