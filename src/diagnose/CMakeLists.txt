plait_library(plait_diagnose
  SOURCES call_model.cpp checks.cpp diagnose.cpp late_ranks.cpp libraries.cpp link_rates.cpp
    schedule.cpp slow_calls.cpp slow_links.cpp step_time.cpp
  USES plait_profile plait_replay)
