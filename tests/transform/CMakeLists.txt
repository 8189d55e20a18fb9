nisica_test(transform FILES *.cpp)
