plait_test(plait_service_test SOURCES confidence_test.cpp device_model_test.cpp request_test.cpp USES plait_api)
