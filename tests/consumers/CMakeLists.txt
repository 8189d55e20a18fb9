if(NOT NISICA_EXAMPLES) # the matrix presets do not repeat these tests
  return()
endif()

foreach(method find_package fetch_content add_subdirectory bare_include)
  add_test(NAME consumer_${method}
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check_consumer ${method} ${PROJECT_SOURCE_DIR})
  set_tests_properties(consumer_${method} PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endforeach()

add_test(NAME consumer_configure_only
         COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check_configuration ${PROJECT_SOURCE_DIR})
set_tests_properties(consumer_configure_only PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
