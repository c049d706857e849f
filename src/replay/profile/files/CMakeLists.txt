find_package(SQLite3 REQUIRED)

plait_library(plait_profile_files
  SOURCES csv_files.cpp database.cpp fields.cpp file_format.cpp folders.cpp json_files.cpp
    json_stream.cpp trace_file.cpp
  USES plait_text
  PRIVATE SQLite::SQLite3)
