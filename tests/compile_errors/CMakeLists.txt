if(NOT NISICA_EXAMPLES) # the matrix presets do not repeat these tests
  return()
endif()

# Eigen disables -Wignored-attributes with a pragma, which GCC's precompiled headers do not retain.
set(compiler ${CMAKE_CXX_COMPILER} -std=c++20 -DNISICA_COMPILED -Wno-ignored-attributes
             -I${PROJECT_SOURCE_DIR}/tests
             "-I$<JOIN:$<TARGET_PROPERTY:nisica,INTERFACE_INCLUDE_DIRECTORIES>,$<SEMICOLON>-I>")

# For `-include FILE`, GCC and clang both load FILE.gch in place of FILE.
set(header ${CMAKE_CURRENT_BINARY_DIR}/precompiled.hpp)
file(CONFIGURE OUTPUT ${header} CONTENT "#include <compile_errors/headers.hpp>\n")
add_test(NAME compile_error_precompile COMMAND ${compiler} -x c++-header ${header} -o ${header}.gch
         COMMAND_EXPAND_LISTS)
set_tests_properties(compile_error_precompile PROPERTIES FIXTURES_SETUP compile_error_header)

set(error_case 0)
foreach(expected_text "unused by the control" "log_density(y)" "M::score(y)" "log_jacobian(x)"
                      "source.read(" "step(Walk&)" "evaluate<" "float, double" "{.components = 20}"
                      "for complex data, but x is real" "has_cusp() const"
                      "nisica::log" "using Value =")
  add_test(NAME compile_error_${error_case}
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check_diagnostic ${error_case} "${expected_text}"
                   ${compiler} -include ${header}
           COMMAND_EXPAND_LISTS)
  set_tests_properties(compile_error_${error_case} PROPERTIES FIXTURES_REQUIRED compile_error_header)
  math(EXPR error_case "${error_case} + 1")
endforeach()
