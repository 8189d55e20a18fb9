nisica_test(image FILES *.cpp)
