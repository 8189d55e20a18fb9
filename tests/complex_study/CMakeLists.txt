if(NISICA_EXAMPLES)
  find_package(nlohmann_json REQUIRED)
  set(study_directory ${PROJECT_SOURCE_DIR}/examples/complex_study)
  nisica_test(complex_study
              FILES *.cpp ${study_directory}/artifacts.cpp ${study_directory}/periodic_component.cpp
              LIBRARIES nlohmann_json::nlohmann_json)
  target_include_directories(test_complex_study PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_compile_definitions(test_complex_study PRIVATE PROGRAM="$<TARGET_FILE:complex_study>")
  add_dependencies(test_complex_study complex_study)
endif()
