plait_test(plait_stock_test SOURCES stock_test.cpp USES plait_api plait_trials)
