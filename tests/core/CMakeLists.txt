# This executable is compiled for baseline x86-64, so that it holds every SIMD target. If the
# processor lacks AVX-512, portable code of the same width replaces it.
add_library(every_simd_target INTERFACE)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(every_simd_target INTERFACE -march=x86-64)
  include(CheckCXXSourceRuns)
  check_cxx_source_runs([[int main() { return !__builtin_cpu_supports("avx512vl"); }]]
                        NISICA_HOST_HAS_AVX512)
  if(NOT NISICA_HOST_HAS_AVX512)
    target_compile_definitions(every_simd_target INTERFACE NISICA_EMULATE_AVX512)
  endif()
endif()

nisica_test(core HEADER_ONLY FILES *.cpp LIBRARIES every_simd_target)
