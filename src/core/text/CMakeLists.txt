find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)

# Debian 12's yaml-cpp has no namespaced target, and later releases deprecate the plain one.
plait_library(plait_text
  SOURCES counts.cpp csv.cpp csv_rows.cpp document.cpp escape.cpp file.cpp json_reader.cpp
    units.cpp words.cpp yaml_reader.cpp
  USES plait_base
  PRIVATE nlohmann_json::nlohmann_json $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
