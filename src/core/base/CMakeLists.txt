find_package(spdlog REQUIRED)

plait_library(plait_base SOURCES log.cpp types.cpp USES fmt::fmt PRIVATE spdlog::spdlog)
