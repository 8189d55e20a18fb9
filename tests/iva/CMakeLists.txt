nisica_test(iva FILES *.cpp)
