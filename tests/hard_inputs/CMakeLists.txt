nisica_test(hard_inputs REAL_DATA FILES *.cpp)
# Its fits are small, so a second thread would mostly wait for work.
set_tests_properties(hard_inputs PROPERTIES PROCESSOR_AFFINITY ON)
