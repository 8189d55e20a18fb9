nisica_test(optimize FILES *.cpp)
