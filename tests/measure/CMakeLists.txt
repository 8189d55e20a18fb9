nisica_test(measure FILES *.cpp)
