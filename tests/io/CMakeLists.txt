set(sources density.cpp npy.cpp write_file.cpp)
if(TARGET nisica::image_files)
  nisica_test(io REAL_DATA FILES ${sources} image_files.cpp image_set.cpp
              LIBRARIES nisica::image_files)
else()
  nisica_test(io FILES ${sources})
endif()
