find_package(doctest REQUIRED)

set(NISICA_TEST_MODULES "" CACHE STRING "The subdirectories of tests/ to build; empty means all")

add_library(test_settings INTERFACE)
target_link_libraries(test_settings INTERFACE doctest::doctest nisica::nisica)
target_include_directories(test_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_settings INTERFACE DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                                                   NISICA_TEST_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}")
# Eigen's assertions stay enabled. -Og compiles much faster than -O2.
target_compile_options(test_settings INTERFACE $<IF:$<CONFIG:Debug>,-O0,-Og> -UNDEBUG)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PRIVATE doctest::doctest)
target_compile_options(test_main PRIVATE -O0)

set(library_under_test nisica::compiled)
if(NISICA_HEADER_ONLY_TESTS)
  set(library_under_test nisica::nisica)
endif()

# Defines an executable whose sources form one translation unit, so that they share their template
# instantiations.
function(nisica_add_test_executable target)
  add_executable(${target})
  target_link_libraries(${target} PRIVATE test_main test_settings)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

if(NISICA_UNITY_BUILD)
  nisica_add_test_executable(test_library)
  # A target needs a source even if no selected module adds one.
  target_sources(test_library PRIVATE support/checks.hpp)
  set_target_properties(test_library PROPERTIES LINKER_LANGUAGE CXX)
endif()

# nisica_test(<name> [REAL_DATA] [HEADER_ONLY] FILES <glob>... [LIBRARIES <target>...])
#
# Adds the test <name>, which runs the executable test_<name>. With REAL_DATA, the cases decorated
# with require_real_data() form a second test, which is skipped if NISICA_DATA is unset.
# With NISICA_UNITY_BUILD, a module that links nothing but nisica is compiled into test_library
# instead, and the target test_<name> does not exist.
function(nisica_test name)
  cmake_parse_arguments(ARG "REAL_DATA;HEADER_ONLY" "" "FILES;LIBRARIES" ${ARGN})
  if(NISICA_UNITY_BUILD AND "${ARG_LIBRARIES}" MATCHES "^(nisica::image_files)?$")
    set(target test_library)
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME module)
    set(filter "--source-file=*/tests/${module}/*")
  else()
    set(target test_${name})
    set(filter "")
    nisica_add_test_executable(${target})
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_FILES})
  target_sources(${target} PRIVATE ${sources})
  target_link_libraries(${target} PRIVATE ${ARG_LIBRARIES})
  if(NOT ARG_HEADER_ONLY)
    target_link_libraries(${target} PRIVATE ${library_under_test})
  endif()

  add_test(NAME ${name} COMMAND ${target} ${filter} "--test-suite-exclude=real data")
  # doctest exits with 0 if its filters select no case.
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
  if(ARG_REAL_DATA)
    nisica_real_data_test(${name}_on_real_data $<TARGET_FILE:${target}> ${filter} "--test-suite=real data")
  endif()
endfunction()

# nisica_real_data_test(<name> <command>...): adds a test that is skipped if NISICA_DATA is unset.
function(nisica_real_data_test name)
  add_test(NAME ${name} COMMAND sh -c [[test -n "$NISICA_DATA" || exit 77; exec "$@"]] sh
                                ${CMAKE_CROSSCOMPILING_EMULATOR} ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS real_data)
endfunction()

set(modules ${NISICA_TEST_MODULES})
if(NOT modules)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  list(TRANSFORM modules REPLACE "/CMakeLists.txt" "")
endif()
foreach(module IN LISTS modules)
  add_subdirectory(${module})
  set_property(DIRECTORY ${module} PROPERTY LABELS ${module})
endforeach()
