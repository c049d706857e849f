# Through libplait.so, as a user's tests would be.
plait_test(api_test SOURCES api_test.cpp USES Plait::plait LABELS quick threads)
