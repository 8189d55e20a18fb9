nisica_test(marginal FILES *.cpp)
