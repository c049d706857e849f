find_package(Boost REQUIRED CONFIG)

# The product files are compiled in, so that libhccl.so needs no data files.
file(GLOB product_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/topologies/products/*.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${product_files})
set(embedded "")
foreach(path IN LISTS product_files)
  cmake_path(GET path STEM product)
  file(READ ${path} yaml)
  string(APPEND embedded "ProductFile{\"${product}\", R\"yaml(${yaml})yaml\"},\n")
endforeach()
file(CONFIGURE OUTPUT product_files.inc CONTENT "@embedded@" @ONLY)

plait_library(plait_topology
  SOURCES
    bound.cpp cann_release.cpp known_miss.cpp cluster.cpp cuts.cpp expansion_mode.cpp faults.cpp graph.cpp load.cpp
    parameters.cpp product_file.cpp rank_table.cpp rank_table_fields.cpp rank_table_reader.cpp
    rank_table_writer.cpp summary.cpp
    driver_topology.cpp file_kind.cpp hostfile.cpp link_choice.cpp nic_speeds.cpp npu_listing.cpp
    network/inventory.cpp network/surviving_routes.cpp network/switch_fabric.cpp
    network/switch_graph.cpp network/tiers.cpp
  USES plait_text
  PRIVATE Boost::headers)
target_include_directories(plait_topology PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

install(DIRECTORY ${PROJECT_SOURCE_DIR}/topologies DESTINATION share/plait)

# The rank table's writer is an object of its own, so that libhccl.so does not link the JSON printer.
find_package(nlohmann_json REQUIRED)
target_link_libraries(plait_topology PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(rank_table_writer.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
