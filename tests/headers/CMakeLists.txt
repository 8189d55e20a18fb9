if(NOT TARGET nisica::image_files)
  return()
endif()

# Every header, in two object files: a definition that is not inline fails to link.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/*.hpp)
find_package(MPI COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  list(REMOVE_ITEM headers nisica/io/mpi.hpp)
endif()
if(NOT TARGET nisica::signal_files)
  list(FILTER headers EXCLUDE REGEX "nisica/io/signal")
endif()
list(TRANSFORM headers REPLACE "(.+)" "#include <\\1>\n" OUTPUT_VARIABLE lines)
string(JOIN "" everything ${lines})
file(CONFIGURE OUTPUT every_header.cpp CONTENT "${everything}")
file(CONFIGURE OUTPUT main.cpp CONTENT "int main() {}\n")
add_library(every_header OBJECT ${CMAKE_CURRENT_BINARY_DIR}/every_header.cpp)
target_compile_options(every_header PRIVATE -O0)
target_link_libraries(every_header PUBLIC nisica::image_files $<TARGET_NAME_IF_EXISTS:nisica::signal_files>
                                          $<TARGET_NAME_IF_EXISTS:MPI::MPI_CXX>)
add_custom_command(OUTPUT copy.o COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:every_header> copy.o
                   DEPENDS $<TARGET_OBJECTS:every_header>)
add_executable(link_every_header ${CMAKE_CURRENT_BINARY_DIR}/main.cpp ${CMAKE_CURRENT_BINARY_DIR}/copy.o)
target_link_libraries(link_every_header PRIVATE every_header)

add_test(NAME include_order COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/include_order
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/include/nisica)
