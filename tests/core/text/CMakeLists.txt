plait_test(text_test
  SOURCES csv_test.cpp document_test.cpp file_test.cpp units_test.cpp words_test.cpp
  USES plait_text
  LABELS quick)
