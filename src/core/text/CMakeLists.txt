plait_library(plait_text SOURCES csv.cpp escape.cpp file.cpp units.cpp words.cpp USES plait_base)
