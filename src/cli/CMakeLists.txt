find_package(CLI11 REQUIRED)

# What the commands share.
plait_library(plait_cli_base
  SOURCES command_line.cpp progress_line.cpp reading_progress.cpp sweep.cpp table.cpp worker.cpp
  USES plait_service
  PRIVATE CLI11::CLI11)
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS PLAIT_VERSION="${PROJECT_VERSION}"
  # It runs once, and optimising CLI11 takes longer than all its runs ever will.
  COMPILE_OPTIONS -O0)

plait_library(plait_drawing SOURCES report/drawing.cpp USES plait_topology)

plait_library(plait_results_table SOURCES results_table.cpp USES plait_cli_base)
plait_library(plait_page SOURCES report/chart.cpp report/page.cpp USES plait_cli_base)
plait_library(plait_step_output
  SOURCES report/step_page.cpp step_table.cpp
  USES plait_page plait_replay plait_results_table)

add_executable(plait_cli flags.cpp main.cpp)
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait)
target_link_libraries(plait_cli PRIVATE plait_cli_base plait_results_table)
install(TARGETS plait_cli)

# plait_command(NAME [SOURCES more files...] [USES deps...]) adds NAME_command.cpp.
function(plait_command name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  target_sources(plait_cli PRIVATE ${name}_command.cpp ${arg_SOURCES})
  target_link_libraries(plait_cli PRIVATE ${arg_USES})
endfunction()

# Asking the simulator.
plait_command(predict
  SOURCES explanation.cpp faster_engines.cpp report/inspection.cpp report/report.cpp
  USES plait_page)
plait_command(replay USES plait_step_output plait_workloads)
plait_library(plait_plan_output SOURCES plan_output.cpp USES plait_model plait_step_output)
plait_command(plan USES plait_plan_output)
plait_command(diagnose SOURCES diagnosis_output.cpp USES plait_diagnose plait_step_output)
plait_command(calibrate USES plait_calibrate)
plait_command(tune)

# Reading and checking.
plait_command(verify)
add_subdirectory(op)
plait_command(op USES plait_op)
plait_command(topo
  SOURCES order_proposal.cpp server_listing.cpp
  USES plait_drawing plait_replay plait_workloads)

# Running programs.
plait_command(run USES plait_launcher plait_recording plait_step_output)
plait_command(env USES plait_launcher)
add_dependencies(plait_cli plait_virtual_cann)
