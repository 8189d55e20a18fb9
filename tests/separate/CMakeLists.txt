# EDFlib is the independent reader and writer of the tests.
find_library(EDF_LIBRARY edf)
if(NISICA_EXAMPLES AND TARGET nisica::signal_files AND EDF_LIBRARY)
  find_package(nlohmann_json REQUIRED)
  nisica_test(separate REAL_DATA FILES *.cpp ${PROJECT_SOURCE_DIR}/examples/separate/selection.cpp
              LIBRARIES nlohmann_json::nlohmann_json nisica::signal_files ${EDF_LIBRARY})
  target_include_directories(test_separate PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_compile_definitions(test_separate PRIVATE PROGRAM="$<TARGET_FILE:separate>")
  add_dependencies(test_separate separate)
endif()
