nisica_test(restoration FILES *.cpp)
