find_package(rapidcheck REQUIRED)

# The tests whose names match get the label `slow`, and run only in `scripts/test --full`.
string(JOIN | PLAIT_SLOW_TESTS
  # These need large packages: a browser, and the compiler for aarch64.
  Chromium CrossCompiler
  # These pages of the manual build Plait again.
  ^docs_deployment$ ^docs_development$ ^docs_performance$)

add_subdirectory(core/text)
add_subdirectory(core/topology)
add_subdirectory(core/fabric)
add_subdirectory(core/verify)
add_subdirectory(core/algorithms)
add_subdirectory(core/plugin)
add_subdirectory(core/stock)
add_subdirectory(core/planner)
add_subdirectory(backend_sim)
add_subdirectory(synthesis)
add_subdirectory(service)
add_subdirectory(api)
add_subdirectory(replay)
add_subdirectory(replay/profile)
add_subdirectory(cli)
add_subdirectory(cli/op)
add_subdirectory(cli/verify)
add_subdirectory(calibrate)
add_subdirectory(diagnose)
add_subdirectory(compatibility)
add_subdirectory(virtual_cann)
add_subdirectory(backend_npu)
add_subdirectory(package)
add_subdirectory(fuzz)
add_subdirectory(docs)
add_subdirectory(python)
