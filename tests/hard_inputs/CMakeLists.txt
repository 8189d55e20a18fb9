nisica_test(hard_inputs REAL_DATA FILES *.cpp)
