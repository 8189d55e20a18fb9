nisica_test(density FILES *.cpp)
