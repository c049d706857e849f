# The fuzzer is compiled for real, since the tests' object files have no instrumentation.
unset CMAKE_TOOLCHAIN_FILE
