plait_test(plait_service_test SOURCES confidence_test.cpp USES plait_api)
