cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(nisica 0.1 REQUIRED)

add_executable(consumer ${NISICA_SOURCE}/examples/extending/quick_start.cpp)
target_link_libraries(consumer PRIVATE nisica::compiled)

# The quick start runs a real fit, so optimizing the library's other sources would only slow the test.
get_target_property(unused_sources nisica_objects SOURCES)
list(FILTER unused_sources EXCLUDE REGEX "real\\.cpp$")
set_source_files_properties(${unused_sources} PROPERTIES COMPILE_OPTIONS -O0)
