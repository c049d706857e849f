plait_test(replay_test SOURCES replay_test.cpp USES plait_replay LABELS quick)
