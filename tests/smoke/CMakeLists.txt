nisica_test(smoke FILES *.cpp)
