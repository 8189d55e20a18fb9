if(TARGET nisica::signal_files)
  nisica_test(signal_files REAL_DATA FILES *.cpp LIBRARIES nisica::signal_files)
endif()
