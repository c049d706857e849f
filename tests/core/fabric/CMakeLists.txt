plait_test(plait_fabric_test SOURCES fabric_test.cpp USES plait_fabric LABELS quick)
