nisica_test(data FILES *.cpp)
