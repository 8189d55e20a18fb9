nisica_test(checks FILES *.cpp)
