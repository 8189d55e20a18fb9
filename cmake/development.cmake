# Settings for nisica's own programs. None of them reaches a project that uses the library.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(warning_flags -Wall -Wextra -Wpedantic -Wshadow)
add_compile_options(${warning_flags})
target_compile_options(nisica_objects PRIVATE ${warning_flags})
set(MPI_CXX_SKIP_MPICXX ON) # only the C interface is used
