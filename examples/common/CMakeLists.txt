find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

add_library(example_common STATIC claims.cpp command_line.cpp figure.cpp format.cpp gnuplot.cpp
                                  images.cpp manifest.cpp mosaic.cpp output_directory.cpp page.cpp
                                  progress.cpp signal_guard.cpp)
target_include_directories(example_common PUBLIC ..)
target_link_libraries(example_common PUBLIC nisica::compiled nlohmann_json::nlohmann_json
                                     PRIVATE CLI11::CLI11 nisica::image_files ZLIB::ZLIB)
target_compile_definitions(example_common PRIVATE
                           NISICA_PHOTOGRAPHS="${PROJECT_SOURCE_DIR}/examples/data")
set_target_properties(example_common PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Optimizing CLI11 is slow, and has no measurable benefit.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0
                                                        SKIP_UNITY_BUILD_INCLUSION ON)
