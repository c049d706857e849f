find_package(spdlog REQUIRED)

plait_library(plait_base SOURCES log.cpp progress.cpp scalar_reduce.cpp types.cpp USES fmt::fmt PRIVATE spdlog::spdlog)
