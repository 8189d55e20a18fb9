find_package(benchmark REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)

# nisica_add_benchmark(<name> <source> [<library>...])
function(nisica_add_benchmark name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/examples .)
  target_link_libraries(${name} PRIVATE nisica::nisica ${ARGN})
endfunction()

nisica_add_benchmark(bench_accuracy accuracy.cpp)
nisica_add_benchmark(bench_robustness robustness.cpp)
nisica_add_benchmark(bench_pass pass.cpp benchmark::benchmark_main)
nisica_add_benchmark(bench_features features.cpp benchmark::benchmark_main)
nisica_add_benchmark(bench_scale scale.cpp benchmark::benchmark_main)
nisica_add_benchmark(bench_contrasts contrasts.cpp benchmark::benchmark)
nisica_add_benchmark(bench_optimizers optimizers.cpp benchmark::benchmark)
target_compile_definitions(bench_optimizers PRIVATE HISTORY_DIRECTORY="${PROJECT_BINARY_DIR}/convergence")

separate_arguments(compiler_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
add_custom_target(bench_build COMMENT "Measuring compile times" USES_TERMINAL COMMAND_EXPAND_LISTS VERBATIM
  COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/build_time/measure.py --objects $<TARGET_OBJECTS:nisica_objects>
          --compiler ${CMAKE_CXX_COMPILER} ${compiler_flags}
          "-I$<JOIN:$<TARGET_PROPERTY:nisica,INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")
add_dependencies(bench_build nisica_objects)

find_package(MPI COMPONENTS CXX)
if(MPI_CXX_FOUND)
  nisica_add_benchmark(bench_mpi mpi.cpp MPI::MPI_CXX)
endif()

nisica_add_benchmark(comparison_nisica comparison/nisica.cpp)
nisica_add_benchmark(comparison_iva comparison/iva.cpp)
nisica_add_benchmark(comparison_mixture comparison/mixture.cpp)
nisica_add_benchmark(comparison_problem comparison/problem.cpp)
if(TARGET nisica::image_files)
  nisica_add_benchmark(bench_restoration restoration.cpp nisica::image_files)
  nisica_add_benchmark(comparison_patches comparison/patches.cpp nisica::image_files)
endif()
find_library(ITPP_LIBRARY itpp)
if(ITPP_LIBRARY)
  nisica_add_benchmark(comparison_itpp comparison/itpp.cpp ${ITPP_LIBRARY})
endif()
