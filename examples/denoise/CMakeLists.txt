add_executable(denoise main.cpp)
target_link_libraries(denoise PRIVATE nisica::compiled nisica::image_files)
