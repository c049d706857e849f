plait_library(plait_stock SOURCES hccl_algo.cpp stock.cpp USES plait_algorithms)
