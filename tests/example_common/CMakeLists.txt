if(NISICA_EXAMPLES)
  nisica_test(example_common FILES *.cpp LIBRARIES example_common nisica::image_files)
  target_compile_definitions(test_example_common
                             PRIVATE PROGRAM_DIRECTORY="$<TARGET_FILE_DIR:separate>")
  add_dependencies(test_example_common separate redundancy_study complex_study)
endif()
