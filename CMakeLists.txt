cmake_minimum_required(VERSION 3.22)
project(nisica VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Independent component analysis and natural image statistics")

option(NISICA_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(NISICA_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(NISICA_BENCHMARKS "Build the benchmarks" OFF)
option(NISICA_INSTALL "Generate install and package rules" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

add_library(nisica INTERFACE)
add_library(nisica::nisica ALIAS nisica)
target_compile_features(nisica INTERFACE cxx_std_20)
target_include_directories(nisica INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(nisica INTERFACE Eigen3::Eigen Boost::headers Threads::Threads)

if(NISICA_TESTS OR NISICA_EXAMPLES OR NISICA_BENCHMARKS)
  include(cmake/development.cmake)
endif()
if(NISICA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(NISICA_EXAMPLES)
  add_subdirectory(examples)
endif()
if(NISICA_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
