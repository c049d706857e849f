plait_test(cli_parts_test
  SOURCES command_line_test.cpp sweep_test.cpp table_test.cpp
  USES plait_cli_base
  LABELS quick)
