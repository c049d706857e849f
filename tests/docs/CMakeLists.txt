# The manual builds programs of its own, which could not link a sanitized library.
if(PLAIT_SANITIZE)
  return()
endif()
find_program(PLAIT_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)

add_test(NAME docs WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND ${PLAIT_TEST_PYTHON} -m pytest -q -p no:cacheprovider .)
set_tests_properties(docs PROPERTIES ENVIRONMENT PLAIT_BUILD=${PROJECT_BINARY_DIR})

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page ${PROJECT_SOURCE_DIR}/README.md ${pages})
  cmake_path(GET page STEM topic)
  add_test(NAME docs_${topic}
    COMMAND ${PLAIT_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/run_page.py ${PROJECT_BINARY_DIR} ${page})
  set_tests_properties(docs_${topic} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
  if("docs_${topic}" MATCHES "${PLAIT_SLOW_TESTS}")
    set_tests_properties(docs_${topic} PROPERTIES LABELS slow)
  endif()
endforeach()
