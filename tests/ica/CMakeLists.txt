nisica_test(ica FILES *.cpp)
