# The tests that need only NumPy, which Debian's packages provide for Debian's interpreter.
# Those of frameworks/ run in CI.
if(PLAIT_SANITIZE)
  return()
endif()
find_program(PLAIT_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME python_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND ${PLAIT_TEST_PYTHON} -m pytest -q -p plait._pytest_plugin -p no:cacheprovider)
set_tests_properties(python_test PROPERTIES TIMEOUT 600 ENVIRONMENT_MODIFICATION
  "PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin;PYTHONPATH=set:${PROJECT_SOURCE_DIR}/python")
