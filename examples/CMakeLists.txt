set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/)

file(GLOB program_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(program_list IN LISTS program_lists)
  cmake_path(GET program_list PARENT_PATH program_directory)
  cmake_path(GET program_directory FILENAME program_name)
  # The suffix avoids a collision between the binary directory and the executable.
  add_subdirectory(${program_directory} ${program_name}.dir)
endforeach()
