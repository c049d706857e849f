# Cross-compiles for aarch64 with Debian's g++-aarch64-linux-gnu. CMAKE_PREFIX_PATH must lead to
# aarch64 builds of fmt, spdlog and yaml-cpp; .ci/steps/50-aarch64 shows how to get them.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

# We use only Boost's headers, so the host's serve.
file(GLOB host_boost /usr/lib/*/cmake/Boost-*)
if(host_boost)
  list(GET host_boost 0 Boost_DIR)
endif()
