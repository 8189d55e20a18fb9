cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(nisica GIT_REPOSITORY file://${NISICA_REPOSITORY} GIT_TAG main)
FetchContent_MakeAvailable(nisica)

add_executable(consumer ${NISICA_SOURCE}/examples/extending/quick_start.cpp)
target_link_libraries(consumer PRIVATE nisica::nisica)
