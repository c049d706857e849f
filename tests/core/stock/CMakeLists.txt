plait_test(plait_stock_test SOURCES stock_test.cpp USES plait_api plait_trials)
plait_test(plait_stock_rules_test SOURCES baseline_test.cpp rules_test.cpp USES plait_stock)
plait_test(plait_variables_test SOURCES variables_test.cpp USES plait_stock LABELS quick)
