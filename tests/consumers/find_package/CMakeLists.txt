cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(nisica 0.1 REQUIRED)

add_executable(consumer ${NISICA_SOURCE}/examples/extending/quick_start.cpp)
target_link_libraries(consumer PRIVATE nisica::compiled)
