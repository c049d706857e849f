find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
# utfcpp is only headers. Its CMake package lies in the host architecture's library folder, where a
# cross-compilation does not look, so the header is searched for instead.
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

# yaml-cpp is public for those that write YAML. Debian 12's has no namespaced target, and later
# releases deprecate the plain one.
plait_library(plait_text
  SOURCES counts.cpp csv.cpp csv_rows.cpp document.cpp escape.cpp file.cpp json_reader.cpp
    units.cpp vendor_variables.cpp words.cpp yaml_reader.cpp
  USES plait_base $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>
  PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(plait_text SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})

# A library of its own, because libhccl.so links plait_text and writes no JSON.
plait_library(plait_json SOURCES json.cpp USES nlohmann_json::nlohmann_json)
