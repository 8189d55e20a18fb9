if(NOT TARGET nisica::image_files)
  return()
endif()

# Every header, from two source files: a definition that is not inline fails to link.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/*.hpp)
find_package(MPI COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  list(REMOVE_ITEM headers nisica/io/mpi.hpp)
endif()
list(TRANSFORM headers REPLACE "(.+)" "#include <\\1>\n" OUTPUT_VARIABLE lines)
string(JOIN "" everything ${lines})
file(CONFIGURE OUTPUT first.cpp CONTENT "${everything}int main() {}\n")
file(CONFIGURE OUTPUT second.cpp CONTENT "${everything}")
add_executable(link_every_header ${CMAKE_CURRENT_BINARY_DIR}/first.cpp ${CMAKE_CURRENT_BINARY_DIR}/second.cpp)
target_compile_options(link_every_header PRIVATE -O0)
target_link_libraries(link_every_header PRIVATE nisica::image_files $<TARGET_NAME_IF_EXISTS:MPI::MPI_CXX>)

add_test(NAME include_order COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/include_order
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/include/nisica)
