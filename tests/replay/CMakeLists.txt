plait_test(replay_test SOURCES replay_test.cpp lockstep_test.cpp USES plait_model plait_replay LABELS quick)
