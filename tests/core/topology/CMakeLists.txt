plait_test(topology_test
  SOURCES bound_test.cpp cluster_test.cpp load_test.cpp rank_table_test.cpp releases_test.cpp
    network_file_test.cpp other_files_test.cpp switch_fabric_test.cpp
  USES plait_drawing
  LABELS quick)
