find_package(MPI COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  add_test(NAME mpi COMMAND ${CMAKE_COMMAND} -E echo "MPI was not found")
  set_tests_properties(mpi PROPERTIES SKIP_REGULAR_EXPRESSION "MPI was not found")
  return()
endif()

add_library(mpi_main OBJECT main.cpp)
target_link_libraries(mpi_main PUBLIC test_settings MPI::MPI_CXX)
target_compile_options(mpi_main PRIVATE -O0)

# By default, Open MPI does not run as root or with more ranks than cores. All ranks are on this
# host, so they need no network transport.
set(environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
                OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1
                OMPI_MCA_btl=^tcp,openib OMPI_MCA_oob_tcp_if_include=lo)
foreach(name distributed_fit instruction_sets)
  add_executable(test_${name} ${name}.cpp)
  target_link_libraries(test_${name} PRIVATE mpi_main)
  add_test(NAME mpi_${name} COMMAND ${MPIEXEC_EXECUTABLE} -n 3 $<TARGET_FILE:test_${name}>)
  set_tests_properties(mpi_${name} PROPERTIES TIMEOUT 120 ENVIRONMENT "${environment}")
endforeach()

target_link_libraries(test_distributed_fit PRIVATE ${library_under_test})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(test_instruction_sets PRIVATE -march=x86-64)
endif()
